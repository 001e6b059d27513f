#include "recording/heap_books.h"

#include "analysis/timeline.h"
#include "profile/import.h"

#include <math.h>

struct occupant {
    uint32_t share; // Plus 1; 0 if none.
    uint64_t position;
    double objects, bytes;
};

struct heap_ledger {
    struct heap_books *books;
    uint32_t labels, slot_count;
    GHashTable *accounts; // Index plus 1, by stack.
    GHashTable *shares;   // The same, by stack and labels.
    // Samples scatter over the slots, so whole occupants there would touch megabytes a process.
    uint32_t *tenancy; // By slot: an index into `occupants`, plus 1.
    GArray *occupants;
};

struct heap_books heap_books_make(void)
{
    return (struct heap_books){
        collector_create(profile_create(PROFILE_HEAP)),
        g_array_new(false, false, sizeof(struct heap_account)), growth_create(),
        g_array_new(false, false, sizeof(struct heap_share)), ring_copy_make()};
}

void heap_books_clear(struct heap_books *books)
{
    collector_destroy(books->collector);
    g_array_unref(books->accounts);
    g_array_unref(books->shares);
    growth_destroy(books->growth);
    ring_copy_clear(&books->fetched);
}

void heap_books_note_growth(struct heap_books *books, int64_t time)
{
    g_autofree double *amounts = g_new(double, books->accounts->len);
    for (uint32_t index = 0; index < books->accounts->len; index++)
        amounts[index] = heap_books_at(books, index)->inuse_space;
    growth_note(books->growth, time, amounts, books->accounts->len);
}

static struct heap_share *share_at(const struct heap_books *books, uint32_t index)
{
    return &g_array_index(books->shares, struct heap_share, index);
}

static int64_t whole(double estimate)
{
    return llround(MIN(estimate, PROFILE_MAX_MAGNITUDE / 1024));
}

/** Each site has an interval of its own, so `diff` and `check` need to be told its noise. */
static uint32_t label_sampling(struct profile *profile, uint32_t labels,
                               const struct heap_account *account)
{
    double excess = account->alloc_variance * account->alloc_objects / pow(account->alloc_space, 2);
    if (!(excess > 0.01))
        return labels;
    g_autofree char *one_in = g_strdup_printf("%.0f", 1 + ceil(excess));
    return profile_extend_labels(profile, labels, (struct profile_label){LABEL_ONE_IN, one_in});
}

struct profile *heap_books_snapshot(const struct heap_books *books)
{
    const struct profile *stacks = collector_profile(books->collector);
    struct profile *profile = profile_create_like(stacks);
    SCOPED(profile_import_guard) struct profile_import *import =
        profile_import_create(profile, stacks);
    g_autofree uint32_t *stack_of = g_new(uint32_t, books->accounts->len);
    for (uint32_t index = 0; index < books->accounts->len; index++)
        stack_of[index] = profile_import_stack(import, heap_books_at(books, index)->stack);
    for (uint32_t index = 0; index < books->shares->len; index++) {
        const struct heap_account *account = &share_at(books, index)->part;
        profile_add_sample(
            profile, stack_of[share_at(books, index)->account],
            label_sampling(profile, profile_import_labels(import, account->labels), account),
            (int64_t[]){whole(account->alloc_objects), whole(account->alloc_space),
                        whole(account->inuse_objects), whole(account->inuse_space)});
    }
    timeline_from_growth(profile, books->growth, stack_of, books->accounts->len);
    return profile;
}

struct heap_ledger *heap_ledger_create(struct heap_books *books, uint32_t labels,
                                       uint32_t slot_count)
{
    struct heap_ledger *ledger = g_new(struct heap_ledger, 1);
    *ledger = (struct heap_ledger){books,
                                   labels,
                                   slot_count,
                                   g_hash_table_new(NULL, NULL),
                                   g_hash_table_new(NULL, NULL),
                                   .occupants = g_array_new(false, true, sizeof(struct occupant))};
    return ledger;
}

void heap_ledger_destroy(struct heap_ledger *ledger)
{
    if (!ledger)
        return;
    g_hash_table_unref(ledger->accounts);
    g_hash_table_unref(ledger->shares);
    g_free(ledger->tenancy);
    g_array_unref(ledger->occupants);
    g_free(ledger);
}

static void occupy(struct heap_ledger *ledger, uint32_t share, const struct heap_sample *sample)
{
    if (sample->slot == AGENT_NO_SLOT)
        return;
    if (!ledger->tenancy)
        ledger->tenancy = g_new0(uint32_t, ledger->slot_count);
    uint32_t *number = &ledger->tenancy[sample->slot];
    if (!*number)
        *number = g_array_set_size(ledger->occupants, ledger->occupants->len + 1)->len;
    // A sample whose writer was slow can arrive after the one that replaced it.
    struct occupant *occupant = &g_array_index(ledger->occupants, struct occupant, *number - 1);
    if (sample->position >= occupant->position)
        *occupant = (struct occupant){share, sample->position, sample->objects, sample->bytes};
}

static uint32_t account_of(struct heap_ledger *ledger, uint32_t stack)
{
    GArray *accounts = ledger->books->accounts;
    uint32_t number =
        GPOINTER_TO_UINT(g_hash_table_lookup(ledger->accounts, GUINT_TO_POINTER(stack)));
    if (!number) {
        number =
            g_array_append_vals(accounts, &(struct heap_account){stack, ledger->labels}, 1)->len;
        g_hash_table_insert(ledger->accounts, GUINT_TO_POINTER(stack), GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static void charge(struct heap_account *account, const struct heap_sample *sample)
{
    account->alloc_objects += sample->objects;
    account->alloc_space += sample->bytes;
    account->alloc_variance += sample->bytes * sample->bytes * (1 - 1 / sample->objects);
}

void heap_ledger_add(struct heap_ledger *ledger, uint32_t stack, uint32_t labels,
                     const struct heap_sample *sample)
{
    // The default hash takes the low half.
    void *key = GSIZE_TO_POINTER((uint64_t)labels << 32 | (stack + labels * 65599));
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(ledger->shares, key));
    if (!number) {
        struct heap_share share = {{stack, labels}, account_of(ledger, stack)};
        number = g_array_append_val(ledger->books->shares, share)->len;
        g_hash_table_insert(ledger->shares, key, GUINT_TO_POINTER(number));
    }
    struct heap_share *share = share_at(ledger->books, number - 1);
    charge(&share->part, sample);
    charge(heap_books_at(ledger->books, share->account), sample);
    occupy(ledger, number, sample);
}

void heap_ledger_discard(struct heap_ledger *ledger, const struct heap_sample *sample)
{
    occupy(ledger, 0, sample);
}

static void empty(struct heap_account *account)
{
    account->inuse_objects = account->inuse_space = account->inuse_squares = 0;
}

static void keep(struct heap_account *account, const struct occupant *occupant)
{
    account->inuse_objects += occupant->objects;
    account->inuse_space += occupant->bytes;
    account->inuse_squares += occupant->bytes * occupant->bytes;
}

double heap_ledger_settle(struct heap_ledger *ledger, const uint64_t *live)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, ledger->shares);
    for (void *number; g_hash_table_iter_next(&each, NULL, &number);) {
        struct heap_share *share = share_at(ledger->books, GPOINTER_TO_UINT(number) - 1);
        empty(&share->part);
        empty(heap_books_at(ledger->books, share->account));
    }
    double total = 0;
    for (uint32_t word = 0; live && ledger->tenancy && word < ledger->slot_count / 64; word++) {
        for (uint64_t bits = live[word]; bits; bits &= bits - 1) {
            uint32_t number = ledger->tenancy[word * 64 + (unsigned)__builtin_ctzll(bits)];
            const struct occupant *occupant =
                number ? &g_array_index(ledger->occupants, struct occupant, number - 1) : NULL;
            if (!occupant || !occupant->share)
                continue;
            struct heap_share *share = share_at(ledger->books, occupant->share - 1);
            keep(&share->part, occupant);
            keep(heap_books_at(ledger->books, share->account), occupant);
            total += occupant->bytes;
        }
    }
    return total;
}
