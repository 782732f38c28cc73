#include "model/encoders/hub.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS ALPHANUMERIC "-_."

/* The owners of the encoders whose names people write without one. */
static const struct {
    const char *prefix, *owner;
} owners[] = {
    {"bert-", "google-bert"},
    {"distilbert-", "distilbert"},
    {"distilroberta-", "distilbert"},
    {"electra-", "google"},
    {"roberta-", "FacebookAI"},
    {"xlm-roberta-", "FacebookAI"},
    {"ModernBERT-", "answerdotai"},
    {"all-MiniLM-", "sentence-transformers"},
    {"paraphrase-", "sentence-transformers"},
    {"scibert_", "allenai"},
};

/* A variable's folder, or `otherwise`. As in huggingface_hub, it may start with a tilde. */
static rx_path folder_from(const char *variable, rx_path otherwise)
{
    const char *value = getenv(variable), *home = getenv("HOME");
    if (!value || !*value) return otherwise;
    bool tilde = home && strncmp(value, "~/", 2) == 0;
    return rx_path_of("%s%s", tilde ? home : "", value + tilde);
}

static rx_path hugging_face_folder(const char *part)
{
    rx_path home = folder_from("HOME", rx_path_of("."));
    rx_path caches = folder_from("XDG_CACHE_HOME", rx_path_of("%s/.cache", home.text));
    return rx_path_of("%s/%s",
                      folder_from("HF_HOME", rx_path_of("%s/huggingface", caches.text)).text, part);
}

static bool has(const rx_path *folder, const char *file)
{
    return rx_is_file(rx_path_of("%s/%s", folder->text, file).text);
}

/* NAME or OWNER/NAME. */
static bool is_hub_name(const char *text)
{
    const char *rest = text + strspn(text, NAME_CHARACTERS);
    const char *last = *rest == '/' ? rest + 1 : text;
    return strspn(text, ALPHANUMERIC) && strspn(last, ALPHANUMERIC) &&
           !last[strspn(last, NAME_CHARACTERS)];
}

static rx_path with_owner(const char *name)
{
    for (size_t i = 0; i < RX_COUNT(owners) && !strchr(name, '/'); i++)
        if (strncmp(name, owners[i].prefix, strlen(owners[i].prefix)) == 0)
            return rx_path_of("%s/%s", owners[i].owner, name);
    return rx_path_of("%s", name);
}

/* The cache has models--OWNER--NAME/snapshots/COMMIT, and refs/main beside it names the commit. */
static bool find_snapshot(rx_path *folder, const rx_path *cache, const char *name)
{
    int owner = (int)strcspn(name, "/");
    rx_path model = rx_path_of("%s/models--%.*s%s%s", cache->text, owner, name,
                               name[owner] ? "--" : "", name[owner] ? name + owner + 1 : "");
    char commit[65] = "";
    FILE *ref = fopen(rx_path_of("%s/refs/main", model.text).text, "re");
    if (!ref) return false;
    bool named = fscanf(ref, "%64[0-9a-f]", commit) == 1;
    fclose(ref);
    *folder = rx_path_of("%s/snapshots/%s", model.text, commit);
    return named && has(folder, "config.json") &&
           (has(folder, "model.safetensors") || has(folder, "pytorch_model.bin")) &&
           (has(folder, "tokenizer.json") || has(folder, "vocab.txt") || has(folder, "merges.txt"));
}

/* A converted copy is kept outside the encoder's folder, which may be read-only or someone else's.
 * Its name follows the weights' path, size and time, so new weights are converted anew. */
static rx_status find_converted(rx_encoder_place *place, rx_error *err)
{
    rx_path real;
    struct stat weights;
    if (!realpath(place->folder.text, real.text) ||
        stat(rx_path_of("%s/pytorch_model.bin", real.text).text, &weights) != 0)
        return RX_FAIL(err, RX_EINPUT, "%s has neither model.safetensors nor pytorch_model.bin%s",
                       place->folder.text,
                       has(&place->folder, "model.safetensors.index.json")
                           ? "; save its weights as one file, with a larger max_shard_size"
                           : "");
    int64_t version[] = {weights.st_size, weights.st_mtim.tv_sec, weights.st_mtim.tv_nsec};
    unsigned long long key =
        XXH3_64bits_withSeed(real.text, strlen(real.text), XXH3_64bits(version, sizeof version));
    rx_path assets = folder_from("HF_ASSETS_CACHE", hugging_face_folder("assets"));
    place->converted = rx_path_of("%s/relix/%016llx", assets.text, key);
    if (has(&place->converted, "model.safetensors"))
        place->folder = place->converted;
    else
        place->state = RX_ENCODER_NOT_CONVERTED;
    return RX_OK;
}

rx_status rx_encoder_locate(rx_encoder_place *out, const char *name_or_folder, rx_error *err)
{
    *out = (rx_encoder_place){.state = RX_ENCODER_READY};
    out->cache = folder_from("HF_HUB_CACHE",
                             folder_from("HUGGINGFACE_HUB_CACHE", hugging_face_folder("hub")));
    if (rx_is_folder(name_or_folder)) {
        out->folder = rx_path_of("%s", name_or_folder);
        if (!has(&out->folder, "config.json"))
            return RX_FAIL(err, RX_EINPUT, "%s is not an encoder's folder: it has no config.json",
                           name_or_folder);
    } else if (rx_is_file(name_or_folder) || !is_hub_name(name_or_folder)) {
        return RX_FAIL(err, RX_EINPUT,
                       "the encoder '%s' is neither a folder nor a name such as bert-base-cased",
                       name_or_folder);
    } else {
        out->name = with_owner(name_or_folder);
        /* What was downloaded under a short name lies in the cache under that name. */
        const char *slash = strchr(out->name.text, '/');
        bool has_short_name = slash && strcmp(with_owner(slash + 1).text, out->name.text) == 0;
        if (!find_snapshot(&out->folder, &out->cache, out->name.text) &&
            !(has_short_name && find_snapshot(&out->folder, &out->cache, slash + 1))) {
            out->state = RX_ENCODER_NOT_DOWNLOADED;
            return RX_OK;
        }
    }
    return has(&out->folder, "model.safetensors") ? RX_OK : find_converted(out, err);
}

rx_status rx_encoder_find(rx_path *folder, const char *name_or_folder, rx_error *err)
{
    rx_encoder_place place;
    RX_TRY(rx_encoder_locate(&place, name_or_folder, err));
    if (place.state == RX_ENCODER_NOT_DOWNLOADED)
        return RX_FAIL(
            err, RX_EINPUT,
            "the encoder %s is neither a folder nor in the cache %s; run: relix fetch %s",
            name_or_folder, place.cache.text, name_or_folder);
    if (place.state == RX_ENCODER_NOT_CONVERTED)
        return RX_FAIL(err, RX_EINPUT,
                       "%s has only pytorch_model.bin; to convert it, run: relix fetch %s",
                       place.folder.text, name_or_folder);
    *folder = place.folder;
    return RX_OK;
}
