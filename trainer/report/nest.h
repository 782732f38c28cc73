/* trainer/report/nest.h: start a list or an object inside another, which owns it. */
#pragma once

#include "base/json.h"

static inline json_object *rx_add_list(json_object *object, const char *key)
{
    json_object *list = json_object_new_array();
    json_object_object_add(object, key, list);
    return list;
}

static inline json_object *rx_add_object(json_object *object, const char *key)
{
    json_object *inner = json_object_new_object();
    json_object_object_add(object, key, inner);
    return inner;
}

static inline json_object *rx_add_row(json_object *list)
{
    json_object *row = json_object_new_object();
    json_object_array_add(list, row);
    return row;
}
