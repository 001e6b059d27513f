#include "cli/top_board.h"

#include "base/clock.h"
#include "base/warning.h"
#include "recording/slices.h"

#include <string.h>

struct board board_make(const struct output *output, struct recording *recording,
                        struct measure measure)
{
    return (struct board){
        .output = output,
        .recording = recording,
        .shows_all = measure.profile->kind == PROFILE_HEAP,
        .value = measure.value,
        .search = g_string_new(""),
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .summary_warnings = g_ptr_array_new_with_free_func(g_free),
        .filter_warnings = g_ptr_array_new_with_free_func(g_free),
        .threads = g_array_new(false, true, sizeof(struct board_thread)),
    };
}

static void forget_arrangement(struct board *board)
{
    g_clear_pointer(&board->functions, g_array_unref);
    g_clear_pointer(&board->view, view_destroy);
    g_clear_pointer(&board->filtered, profile_destroy);
    g_clear_pointer(&board->window, profile_destroy);
    g_array_set_size(board->threads, 0);
    g_ptr_array_set_size(board->filter_warnings, 0);
}

static void forget_samples(struct board *board)
{
    forget_arrangement(board);
    g_clear_pointer(&board->all, profile_destroy);
    g_queue_clear_full(&board->recent, (GDestroyNotify)profile_destroy);
}

void board_clear(struct board *board)
{
    forget_samples(board);
    profile_destroy(board->latest);
    summary_destroy(board->summary);
    g_free(board->thread);
    g_string_free(board->search, true);
    g_ptr_array_unref(board->warnings);
    g_ptr_array_unref(board->summary_warnings);
    g_ptr_array_unref(board->filter_warnings);
    g_array_unref(board->threads);
}

static void drop_old_slices(struct board *board)
{
    const struct profile *newest = g_queue_peek_tail(&board->recent), *oldest;
    int64_t edge = newest->start_time + newest->duration - BOARD_RECENT_SECONDS * SECOND;
    while ((oldest = g_queue_peek_head(&board->recent)) != newest &&
           oldest->start_time + oldest->duration / 2 < edge)
        profile_destroy(g_queue_pop_head(&board->recent));
}

void board_update(struct board *board)
{
    struct profile *slice = slice_take(board->recording, &board->latest);
    slice_add(&board->all, slice);
    g_queue_push_tail(&board->recent, slice);
    drop_old_slices(board);

    for (char *warning; (warning = warning_take());)
        g_ptr_array_add(board->warnings, warning);
    g_ptr_array_set_size(board->summary_warnings, 0);
    summary_destroy(board->summary);
    warning_divert(board->summary_warnings);
    board->summary = recording_summarize(board->recording, board->latest);
    warning_divert(NULL);
    board_arrange(board);
}

void board_reset(struct board *board)
{
    profile_destroy(slice_take(board->recording, &board->latest));
    forget_samples(board);
    board->was_reset = true;
}

static int compare_threads(const void *left, const void *right)
{
    const struct board_thread *a = left, *b = right;
    return a->amount != b->amount ? COMPARE(b->amount, a->amount) : strcmp(a->name, b->name);
}

static void list_threads(struct board *board)
{
    const struct view *view = board->view;
    struct board_thread *thread =
        (void *)g_array_set_size(board->threads, view->threads->len)->data;
    for (uint32_t index = 0; index < view->threads->len; index++)
        thread[index] = (struct board_thread){
            ((const struct view_frame *)view->threads->pdata[index])->name, index};
    for (uint32_t index = 0; index < view->rows->len; index++)
        thread[view_row_at(view, index)->thread].amount += view_row_at(view, index)->cell[0].amount;
    g_array_remove_index(board->threads, 0); // It stands for no thread.
    g_array_sort(board->threads, compare_threads);
}

unsigned board_thread_place(const struct board *board)
{
    for (unsigned place = 0; board->thread && place < board->threads->len; place++) {
        if (strcmp(g_array_index(board->threads, struct board_thread, place).name, board->thread) ==
            0)
            return place + 1;
    }
    return 0;
}

void board_step_thread(struct board *board, int step)
{
    int places = (int)board->threads->len + 1;
    int place = ((int)board_thread_place(board) + places + step) % places;
    g_free(board->thread);
    board->thread =
        place ? g_strdup(g_array_index(board->threads, struct board_thread, place - 1).name) : NULL;
}

static void rank_functions(struct board *board)
{
    struct board_thread chosen = {.index = ALL_THREADS, .amount = board->view->total[0].amount};
    unsigned place = board_thread_place(board);
    if (place)
        chosen = g_array_index(board->threads, struct board_thread, place - 1);
    else if (board->thread)
        chosen = (struct board_thread){.index = board->view->threads->len};
    board->whole = chosen.amount;
    board->functions = functions_rank(board->view, 0, chosen.index, board->order);

    struct function_cost *cost = (void *)board->functions->data;
    unsigned kept = 0;
    for (unsigned index = 0; index < board->functions->len; index++) {
        if (strcasestr(view_frame_at(board->view, cost[index].frame)->name, board->search->str))
            cost[kept++] = cost[index];
    }
    g_array_set_size(board->functions, kept);
}

void board_arrange(struct board *board)
{
    forget_arrangement(board);
    if (!board->all)
        return;
    for (GList *link = board->recent.head; link && !board->shows_all; link = link->next)
        slice_add(&board->window, link->data);
    struct measure measure = {board->shows_all ? board->all : board->window, board->value};
    board->unfiltered = measure;
    board->coverage = (struct coverage){0};
    coverage_add(&board->coverage, measure.profile);

    struct view_options shown = output_shown(board->output);
    warning_divert(board->filter_warnings);
    board->filtered = filter_apply(output_filter(board->output), measure, &shown);
    warning_divert(NULL);
    measure.profile = board->filtered ? board->filtered : measure.profile;
    shown.by_thread = true;
    board->view = view_create(&shown, &measure, 1);
    list_threads(board);
    rank_functions(board);
}

double board_figure(const struct board *board, const char *key)
{
    for (unsigned index = 0; board->summary && index < board->summary->figures->len; index++) {
        const struct figure *figure = &g_array_index(board->summary->figures, struct figure, index);
        if (strcmp(figure->key, key) == 0)
            return figure->value;
    }
    return 0;
}

GPtrArray *board_warnings(const struct board *board)
{
    GPtrArray *all = g_ptr_array_new();
    g_ptr_array_extend(all, board->warnings, NULL, NULL);
    g_ptr_array_extend(all, board->summary_warnings, NULL, NULL);
    g_ptr_array_extend(all, board->filter_warnings, NULL, NULL);
    return all;
}
