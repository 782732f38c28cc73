/* Reads finished scores: their headline, and their table for people. */
#include "trainer/metrics/scorer.h"

#include <math.h>

static bool is_bag_level(json_object *scores)
{
    return json_object_object_get_ex(scores, "average_precision", NULL);
}

double rx_scores_headline(json_object *scores)
{
    double value = rx_json_get_real(scores, is_bag_level(scores) ? "average_precision" : "f1");
    return isnan(value) ? 0 : value;
}

bool rx_scores_entities_given(json_object *scores)
{
    /* Scores that lack the key have `unanswered`, or a ranking, only where entities were given. */
    json_object *given = rx_json_get(scores, "entities_given", json_type_boolean);
    return given ? json_object_get_boolean(given)
                 : is_bag_level(scores) || json_object_object_get_ex(scores, "unanswered", NULL);
}

bool rx_scores_all_negative(json_object *scores)
{
    return rx_json_get_real(scores, "predicted") == 0 &&
           rx_json_get_real(scores, "examples") > rx_json_get_real(scores, "unanswered");
}

static void print_fraction(FILE *out, json_object *object, const char *key)
{
    double value = rx_json_get_real(object, key);
    if (isnan(value))
        fprintf(out, "%11s", "-");
    else
        fprintf(out, "%11.4f", value);
}

static void print_line(FILE *out, int width, const char *title, json_object *object,
                       const char *key)
{
    fprintf(out, "%-*s", width, title);
    print_fraction(out, object, key);
    fputc('\n', out);
}

static void print_row(FILE *out, int width, const char *title, json_object *row)
{
    fprintf(out, "%-*s", width, title);
    print_fraction(out, row, "precision");
    print_fraction(out, row, "recall");
    print_fraction(out, row, "f1");
    fprintf(out, "%9.0f%11.0f\n", rx_json_get_real(row, "gold"),
            rx_json_get_real(row, "predicted"));
}

static void print_sentence_level(FILE *out, json_object *scores)
{
    json_object *relations = rx_json_get(scores, "by_relation", json_type_object);
    json_object_iter row;
    int width = 12;
    json_object_object_foreachC(relations, row) width = (int)rx_max((size_t)width, strlen(row.key));
    fprintf(out, "%-*s%11s%11s%11s%9s%11s\n", width, "relation", "precision", "recall", "F1",
            "gold", "predicted");
    json_object_object_foreachC(relations, row) print_row(out, width, row.key, row.val);
    fputc('\n', out);
    print_row(out, width, "micro", scores);
    print_line(out, width + 22, "macro F1", scores, "macro_f1");
    bool of_spans = !rx_scores_entities_given(scores);
    if (!of_spans) print_line(out, width + 22, "accuracy", scores, "accuracy");
    fprintf(out, "\n%.0f %s", rx_json_get_real(scores, "examples"),
            of_spans ? "sentences" : "examples");
    if (rx_json_get_real(scores, "unanswered") > 0)
        fprintf(out, ", %.0f of them without an answer and counted as misses",
                rx_json_get_real(scores, "unanswered"));
    fprintf(out, "; the entities were %s\n", of_spans ? "found" : "given");
    if (rx_scores_all_negative(scores))
        fputs("Warning: every prediction is the negative label, so no relation was found.\n", out);
}

static void print_points(FILE *out, int width, const char *title, json_object *points)
{
    json_object_iter point;
    json_object_object_foreachC(points, point)
    {
        fprintf(out, "%s ", title);
        print_line(out, width - (int)strlen(title) - 1, point.key, points, point.key);
    }
}

static void print_bag_level(FILE *out, json_object *scores)
{
    enum { WIDTH = 24 };
    print_line(out, WIDTH, "AUC", scores, "auc");
    print_line(out, WIDTH, "average precision", scores, "average_precision");
    print_line(out, WIDTH, "precision as asserted", scores, "precision");
    print_line(out, WIDTH, "recall as asserted", scores, "recall");
    print_line(out, WIDTH, "F1 as asserted", scores, "f1");
    print_line(out, WIDTH, "best F1", scores, "max_f1");
    print_points(out, WIDTH, "precision at rank",
                 rx_json_get(scores, "precision_at", json_type_object));
    print_points(out, WIDTH, "precision at recall",
                 rx_json_get(scores, "precision_at_recall", json_type_object));
    fprintf(out, "\n%.0f bags, %.0f facts; the entities were given",
            rx_json_get_real(scores, "bags"), rx_json_get_real(scores, "facts"));
    if (rx_json_get_real(scores, "shared_pairs") >= 0)
        fprintf(out, "; entity pairs shared with train: %.0f",
                rx_json_get_real(scores, "shared_pairs"));
    fputc('\n', out);
}

void rx_scores_print(FILE *out, json_object *scores)
{
    (is_bag_level(scores) ? print_bag_level : print_sentence_level)(out, scores);
    json_object *untyped = rx_json_get(scores, "untyped", json_type_object);
    if (untyped && !isnan(rx_json_get_real(untyped, "f1")))
        fprintf(out, "F1 is strict; without entity types it is %.4f\n",
                rx_json_get_real(untyped, "f1"));
    static const char *const parts[][2] = {
        {"entities", "Entities"},
        {"in_graph", "Pairs that are in the graph"},
        {"not_in_graph", "Pairs that are not"},
    };
    for (size_t i = 0; i < RX_COUNT(parts); i++) {
        json_object *part = rx_json_get(scores, parts[i][0], json_type_object);
        if (!part) continue;
        fprintf(out, "\n%s:\n", parts[i][1]);
        rx_scores_print(out, part);
    }
}
