#pragma once

#include "analysis/growth.h"
#include "heap/ring.h"
#include "recording/collector.h"

/** What one stack of one program has allocated. The figures are estimates from samples. */
struct heap_account {
    uint32_t stack, labels; // In the collector's profile.
    double alloc_objects, alloc_space;
    double alloc_variance; // Of `alloc_space`.
    double inuse_objects, inuse_space;
    double inuse_squares; // The sum of the squares of the live samples' bytes.
};

/** The part of an account that threads of one name made. Growth is judged on the whole. */
struct heap_share {
    struct heap_account part;
    uint32_t account;
};

/** The accounts of all the programs in a recording. */
struct heap_books {
    struct collector *collector;
    GArray *accounts; // Of struct heap_account. The index is also that in `growth`.
    struct growth *growth;
    GArray *shares; // Of struct heap_share.
    struct ring_copy fetched;
};

struct heap_books heap_books_make(void);
void heap_books_clear(struct heap_books *books);

static inline struct heap_account *heap_books_at(const struct heap_books *books, uint32_t index)
{
    return &g_array_index(books->accounts, struct heap_account, index);
}

/** Adds what each account has in use to its history. */
void heap_books_note_growth(struct heap_books *books, int64_t time);

/** Returns an unnamed profile of the accounts, with their history as its timeline. */
struct profile *heap_books_snapshot(const struct heap_books *books);

/** One program's part of the books: which sample holds each of its agent's slots. */
struct heap_ledger;

struct heap_ledger *heap_ledger_create(struct heap_books *books, uint32_t labels,
                                       uint32_t slot_count);

/** Its accounts stay as they are. Accepts NULL. */
void heap_ledger_destroy(struct heap_ledger *ledger);

/** Charges `sample` to `stack`, and there to the thread that `labels` name. */
void heap_ledger_add(struct heap_ledger *ledger, uint32_t stack, uint32_t labels,
                     const struct heap_sample *sample);

/** Notes that `sample` took its slot, but counts for nothing. */
void heap_ledger_discard(struct heap_ledger *ledger, const struct heap_sample *sample);

/** Works out what is in use from `ring_read_live`'s bits, or NULL for none. Returns the bytes. */
double heap_ledger_settle(struct heap_ledger *ledger, const uint64_t *live);
