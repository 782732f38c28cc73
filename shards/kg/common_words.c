#include "shards/kg/common_words.h"

#include <pthread.h>
#include <xxhash.h>

static const char function_words[] =
    "a about above across after again against all almost along already also although always am "
    "among an and another any anyone anything are around as at away back be because been before "
    "behind being below between both but by can cannot could did didn do does doesn doing don "
    "done down dr during each either else enough even ever every everyone everything few for from "
    "had has have having he her here hers herself him himself his how however if in inc including "
    "into is isn it its itself just least less ll many may me might more most mr mrs ms much must "
    "my myself near neither never no nobody none nor not nothing now of off often on once one "
    "only onto or other others our ours out over own per perhaps rather re same several shall she "
    "should since so some someone something soon still such than that the their theirs them "
    "themselves then there these they this those though through thus to today together tomorrow "
    "too toward towards two under unless until up upon us ve very via was wasn we well were what "
    "whatever when where whether which while who whom whose why will with within without would "
    "yes yesterday yet you your yours ";

static const char everyday_words[] =
    "able according act action add added age ago air area areas art ask asked available bad bank "
    "based become began best better big black board body book building business call called came "
    "car care case cases cent center centre century chance change chief child children city class "
    "clear close club come comes coming community companies company control cost country course "
    "court current data day days deal death decision development different director door early "
    "east eight end event example experience eye eyes face fact family far father feel field "
    "final find fire first five following food force form former found four free friend friends "
    "front full future game games gave general get gets getting girl give given go goal goes "
    "going good got government great group half hand happy hard head health heard held help high "
    "history hit hold home hope hour hours house human idea important industry information "
    "interest international issue job keep key kind knew know known land large last late later "
    "law lead leader leave led left let level life light like likely line list little live living "
    "local long look looking lost lot love low made main major make makes making man market "
    "matter mean means media meeting member members men million mind minute minutes moment money "
    "month months morning mother move name named national need needs new news next night nine "
    "north number office official old open order part party past pay people percent period person "
    "place plan play played player point police policy position possible power president press "
    "price problem process program project public put question read real really reason recent "
    "record report research result results right road role room run said saw say saying says "
    "school season second see seen series service services set seven show side six small social "
    "south special staff start started state states stop story street study support sure system "
    "take taken taking talk team tell ten term thing things think third thought three time times "
    "told took top total town true try turn type use used using value view want wanted war way "
    "ways week weeks went west white whole wife win woman women won word words work working works "
    "world year years young ";

enum { LONGEST = 16, SLOTS = 4096 };

/* A hash table that is filled on first use. It allocates nothing, so it cannot fail. */
static struct slot {
    char word[LONGEST];
    rx_word_class class;
} slots[SLOTS];

/* The word's slot, or the empty one where it would be. */
static struct slot *slot_of(const char word[LONGEST])
{
    size_t at = XXH3_64bits(word, LONGEST) % SLOTS;
    while (*slots[at].word && memcmp(slots[at].word, word, LONGEST) != 0) at = (at + 1) % SLOTS;
    return &slots[at];
}

static void add_list(const char *list, rx_word_class class)
{
    for (size_t size; (size = strcspn(list, " ")); list += size + 1) {
        struct slot entry = {.class = class};
        memcpy(entry.word, list, size);
        *slot_of(entry.word) = entry;
    }
}

static void add_lists(void)
{
    add_list(function_words, RX_FUNCTION_WORD);
    add_list(everyday_words, RX_EVERYDAY_WORD);
}

rx_word_class rx_class_of_word(rx_word word)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_lists);
    if (word.size >= LONGEST) return RX_OTHER_WORD;
    char lower[LONGEST] = "";
    for (size_t i = 0; i < word.size; i++) lower[i] = (char)(word.text[i] | 0x20);
    const struct slot *slot = slot_of(lower);
    return *slot->word ? slot->class : RX_OTHER_WORD;
}
