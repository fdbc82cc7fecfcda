#include "trainctl/init/words.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static const char *const split_words[SPLIT_COUNT] = {
    [SPLIT_TRAIN] = "train training trainset",
    [SPLIT_VALIDATION] = "val valid validation dev eval",
    [SPLIT_TEST] = "test testing testset",
};

#define INPUT_WORDS                                                                                \
    "input inputs noisy noise blurred blurry degraded corrupted lr raw source image images"
#define TARGET_WORDS                                                                               \
    "target targets clean denoised sharp hr gt truth groundtruth reference output outputs mask "   \
    "masks label labels"
#define EMPTY_WORDS "set data ground"

/* Moves `*name` to its next word, and returns the length; 0 at the end. */
static size_t next_word(const char **name)
{
    while (**name && !isalpha((unsigned char)**name))
        ++*name;
    size_t length = 0;
    while (isalpha((unsigned char)(*name)[length]))
        length++;
    return length;
}

static bool is_among(const char *word, size_t length, const char *words)
{
    for (size_t size; (size = next_word(&words)); words += size)
        if (size == length && strncasecmp(word, words, length) == 0)
            return true;
    return false;
}

bool name_has_word(const char *name, const char *words)
{
    for (size_t length; (length = next_word(&name)); name += length)
        if (is_among(name, length, words))
            return true;
    return false;
}

static enum split split_of_word(const char *word, size_t length)
{
    enum split split = 0;
    while (split < SPLIT_COUNT && !is_among(word, length, split_words[split]))
        split++;
    return split;
}

struct meaning name_meaning(const char *name)
{
    struct meaning meaning = {.split = SPLIT_COUNT};
    const char *word = name;
    for (size_t length; (length = next_word(&word)); word += length) {
        enum split split = split_of_word(word, length);
        if (split != SPLIT_COUNT) {
            meaning.split = split;
            meaning.split_start = (size_t)(word - name);
            meaning.split_end = meaning.split_start + length;
        } else if (is_among(word, length, INPUT_WORDS)) {
            /* `clean_images` are targets all the same. */
            meaning.role = meaning.role == ROLE_UNSAID ? ROLE_INPUTS : meaning.role;
        } else if (is_among(word, length, TARGET_WORDS)) {
            meaning.role = ROLE_TARGETS;
        } else if (!is_among(word, length, EMPTY_WORDS)) {
            for (size_t i = 0; i < length; i++)
                meaning.other_words =
                    31 * meaning.other_words + (uint32_t)tolower((unsigned char)word[i]);
        }
    }
    return meaning;
}

int name_label_rank(const char *name)
{
    if (name_has_word(name, "label labels target"))
        return 2;
    return name_has_word(name, "class category outcome") || strcasecmp(name, "y") == 0;
}
