#include "unwind/rule_book.h"

#include "arch/code_walk.h"
#include "code/cfi.h"
#include "code/symbol_table.h"
#include "unwind/runtimes.h"

#include <glib.h>

enum {
    SET_BITS = 12,
    WAYS = 4,
    LONGEST_METHOD = 32768,
};

static const uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15;

struct key {
    uint64_t address;
    uint64_t question; // A digest of all else that the ruling depends on.
};

struct rule_book {
    struct set {
        struct key key[WAYS];
        uint32_t ruling[WAYS]; // From 1. They are handed out in order, so that few pages are used.
    } set[1 << SET_BITS];
    struct ruling ruling[1 + (WAYS << SET_BITS)];
    uint32_t ruling_count, evictions;
    struct code_walker *walker; // Most targets never need it.
};

struct rule_book *rule_book_create(void)
{
    return g_new0(struct rule_book, 1);
}

void rule_book_destroy(struct rule_book *book)
{
    if (book)
        code_walker_destroy(book->walker);
    g_free(book);
}

static size_t read_code(void *context, uint64_t address, uint8_t *buffer, size_t size)
{
    return cursor_read_code(context, address, buffer, size);
}

static bool find_symbol(const struct cursor *cursor, struct symbol *symbol)
{
    return symbol_table_at(image_symbols(cursor->region.image),
                           cursor_address(cursor) - cursor->region.bias, symbol);
}

static enum ruling_kind read_tables(const struct cursor *cursor, struct frame_rule *rule)
{
    struct return_site site;
    if (cursor_read_site(cursor, cursor_pc(cursor), &site) && arch_is_signal_return(&site))
        return RULING_SIGNAL_RETURN;
    if (!cursor->region.image)
        return RULING_NONE;
    bool is_eh_frame = false;
    enum cfi_answer answer =
        cfi_rule(image_cfi(cursor->region.image), cursor_address(cursor) - cursor->region.bias,
                 rule, &is_eh_frame);
    struct symbol symbol;
    enum ruling_kind special =
        !is_eh_frame && find_symbol(cursor, &symbol) ? runtime_ruling(symbol.name) : RULING_NONE;
    static const enum ruling_kind kind[] = {[CFI_NONE] = RULING_NONE,
                                            [CFI_RULE] = RULING_RULE,
                                            [CFI_ROOT] = RULING_ROOT,
                                            [CFI_COMPLEX] = RULING_EXPRESSION};
    return special != RULING_NONE ? special : kind[answer];
}

/** The JVM's map is out of date as soon as it is written, and an endless loop has no return. */
static uint64_t hotspot_method_start(const struct cursor *cursor)
{
    size_t size = MIN(cursor_pc(cursor) - cursor->region.start, LONGEST_METHOD);
    uint64_t from = cursor_pc(cursor) - size;
    g_autofree uint8_t *code = g_malloc(size);
    const uint8_t *start =
        arch_last_hotspot_prologue(code, cursor_read_code(cursor, from, code, size));
    return start ? from + (uint64_t)(start - code) : 0;
}

static uint64_t function_start(const struct cursor *cursor)
{
    if (!cursor->region.image && address_space_runs_hotspot(cursor->space))
        return hotspot_method_start(cursor);
    const struct code_region *region = &cursor->region;
    struct symbol symbol;
    if (region->image && (image_function_start(region->image, cursor_address(cursor) - region->bias,
                                               &symbol.start) ||
                          find_symbol(cursor, &symbol)))
        return symbol.start + region->bias;
    return 0;
}

static bool read_instructions(struct rule_book *book, const struct cursor *cursor,
                              enum rule_source source, uint64_t start, struct frame_rule *rule)
{
    if (!book->walker)
        book->walker = code_walker_create();
    struct code_reader reader = {read_code, (void *)(uintptr_t)cursor};
    if (source == FROM_RETURN)
        return code_walk_to_return(book->walker, reader, cursor_pc(cursor), cursor->after_call,
                                   rule);
    if (source == FROM_CALLER)
        return code_walk_from_caller(book->walker, reader, start, cursor_pc(cursor), rule);
    start = start ? start : function_start(cursor);
    return start && code_walk_from_start(book->walker, reader, start, cursor_pc(cursor),
                                         source == FROM_START, rule);
}

static uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * GOLDEN_RATIO;
    return digest ^ digest >> 32;
}

/** Generated code is replaced without notice, so it goes by the bytes around the pc. */
static uint64_t identify_code(const struct cursor *cursor)
{
    if (cursor->region.image)
        return image_serial(cursor->region.image);
    uint64_t word[8] = {0}, digest = (uint64_t)process_pid(address_space_process(cursor->space));
    uint64_t from = MAX(cursor_pc(cursor) - sizeof word / 2, cursor->region.start);
    address_space_read(cursor->space, &cursor->region, from, word, sizeof word);
    for (size_t index = 0; index < G_N_ELEMENTS(word); index++)
        digest = mix(digest, word[index]);
    return digest;
}

const struct ruling *rule_book_consult(struct rule_book *book, const struct cursor *cursor,
                                       enum rule_source source, uint64_t start)
{
    uint64_t pc = cursor_pc(cursor), detail = (start ? pc - start + 1 : 0) << 4 | source << 1;
    struct key key = {pc - cursor->region.bias,
                      identify_code(cursor) * GOLDEN_RATIO + detail + cursor->after_call};
    struct set *set = &book->set[(key.address ^ key.question) * GOLDEN_RATIO >> (64 - SET_BITS)];
    unsigned way = 0;
    for (; way < WAYS && set->ruling[way]; way++) {
        if (set->key[way].address == key.address && set->key[way].question == key.question)
            return &book->ruling[set->ruling[way]];
    }
    if (way == WAYS)
        way = book->evictions++ % WAYS;
    else
        set->ruling[way] = ++book->ruling_count;
    set->key[way] = key;

    struct ruling *ruling = &book->ruling[set->ruling[way]];
    if (source == FROM_TABLES)
        ruling->kind = read_tables(cursor, &ruling->rule);
    else
        ruling->kind = read_instructions(book, cursor, source, start, &ruling->rule) ? RULING_RULE
                                                                                     : RULING_NONE;
    return ruling;
}
