#include "unit.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "capture/budget.h"
#include "capture/pauses.h"
#include "capture/skid.h"
#include "capture/ticker.h"

static struct ticker ticker_at_1000_hz(int64_t start, int64_t group, GRand *random)
{
    return (struct ticker){.start = start,
                           .end = NEVER,
                           .interval = MILLISECOND,
                           .group = group,
                           .usual_group = group,
                           .slot = -1,
                           .random = random,
                           .scheduler_tick = 4 * MILLISECOND};
}

TEST(ticks_tile_the_time_however_late_they_come)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int64_t start = clock_now() + 1000 * SECOND;
    struct ticker ticker = ticker_at_1000_hz(start, 1, random);
    struct tick tick = {.until = start};
    int phases[4] = {0};
    for (int round = 0; round < 8000; round++) {
        ticker_choose(&ticker, 0);
        phases[(ticker.due_at - start) % MILLISECOND * 4 / MILLISECOND]++;
        int64_t now =
            ticker.due_at + (round % 50 ? 0 : g_rand_int_range(random, 0, 30) * MILLISECOND);
        struct tick next = ticker_advance(&ticker, &tick, now);
        assert_int_equal(next.from, tick.until);
        assert_true(next.until > next.from && llabs(next.until - now) <= MILLISECOND);
        tick = next;
    }
    for (int quarter = 0; quarter < 4; quarter++)
        assert_in_range(phases[quarter], 1850, 2150);
}

TEST(a_group_of_slots_has_as_many_ticks)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    int64_t start = clock_now() + 1000 * SECOND;
    struct ticker ticker = ticker_at_1000_hz(start, 16, random);
    struct tick tick = {.woke_at = start, .until = start};
    int close_together = 0;
    for (int round = 0; round < 16000; round++) {
        ticker_choose(&ticker, tick.woke_at);
        assert_int_equal((ticker.due_at - start) / (16 * MILLISECOND), round / 16);
        close_together += ticker.due_at - tick.woke_at < MILLISECOND / 10;
        tick = ticker_advance(&ticker, &tick, ticker.due_at);
    }
    // Independent ticks would give 9.5%; one to a slot, 0.5%.
    assert_in_range(close_together, 1300, 1600);
}

TEST(ticks_can_keep_apart_and_come_as_often)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    int64_t start = clock_now() + 1000 * SECOND;
    struct ticker ticker = ticker_at_1000_hz(start, 16, random);
    struct tick tick = {.woke_at = start, .until = start};
    int close_together[2] = {0};
    for (int round = 0; round < 16000; round++) {
        bool apart = round / 1003 % 2;
        ticker_keep_apart(&ticker, apart);
        ticker_choose(&ticker, tick.woke_at);
        assert_int_equal((ticker.due_at - start) / (16 * MILLISECOND), round / 16);
        close_together[apart] += ticker.due_at - tick.woke_at < MILLISECOND / 10;
        tick = ticker_advance(&ticker, &tick, ticker.due_at);
    }
    assert_in_range(close_together[false], 600, 850);
    assert_in_range(close_together[true], 0, 100);
}

TEST(ticks_that_a_delay_cost_are_not_made_up)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    int64_t start = clock_now() + 1000 * SECOND, ticks = 0;
    for (int round = 0; round < 1000; round++) {
        struct ticker ticker = ticker_at_1000_hz(start, 16, random);
        struct tick tick = {.woke_at = start + 10 * MILLISECOND, .until = start};
        for (; ticker_choose(&ticker, tick.woke_at), ticker.due_at < start + 16 * MILLISECOND;
             ticks++)
            tick = ticker_advance(&ticker, &tick, ticker.due_at);
    }
    assert_in_range(ticks, 5900, 6100);
}

/** What is given back of a second in which `in_calls` and `near_ticks` in 100 are in calls. */
static double skid_given_back(unsigned in_calls, unsigned near_ticks, unsigned in_kernel)
{
    struct skid skid = {0};
    skid_begin(&skid, &(struct task_stat){0});
    struct skid_window window = {
        1000, SECOND, in_calls / 100.0, in_calls / 100.0, {100, near_ticks}};
    struct task_stat stat = {.cpu_time = SECOND, .kernel_time = in_kernel * SECOND / 100};
    return in_calls * skid_settle(&skid, &window, &stat, 4 * MILLISECOND);
}

TEST(skid_is_what_neither_chance_nor_lockstep_explains)
{
    assert_float_equal(skid_given_back(70, 70, 20), 48, 2);
    assert_float_equal(skid_given_back(70, 70, 66), 0, 0.01);
    assert_float_equal(skid_given_back(70, 20, 20), 0, 0.01);
}

TEST(a_budget_holds_to_its_share)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    struct budget budget = {.share = 0.05, .memory = 40 * MILLISECOND};
    int64_t spent = 0;
    for (int64_t now = 100 * SECOND; now < 110 * SECOND; now += 10 * MICROSECOND) {
        int64_t cost = g_rand_int_range(random, 1, 500) * MICROSECOND;
        if (budget_allows(&budget, now)) {
            budget_spend(&budget, now, cost);
            spent += cost;
        }
    }
    assert_in_range(spent, 499 * MILLISECOND, 503 * MILLISECOND);
}

TEST(quantiles_of_pauses_are_close)
{
    static struct pauses pauses;
    assert_int_equal(pauses_quantile(&pauses, 0.5), 0);
    for (int64_t pause = 1; pause <= 100000; pause++)
        pauses_add(&pauses, pause);
    assert_in_range(pauses_quantile(&pauses, 0.5), 49400, 50600);
    assert_in_range(pauses_quantile(&pauses, 0.99), 97800, 100000);
    pauses_add(&pauses, INT64_MAX / 2);
    assert_int_equal(pauses.longest, INT64_MAX / 2);
}

TEST(times_and_sizes_read_back)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 2000; round++) {
        int64_t amount = g_rand_int(random) >> g_rand_int_range(random, 0, 32), time = -1,
                bytes = -1;
        g_auto(GStrv) time_words = g_strsplit(quantity_time(amount).text, " ", 2);
        g_auto(GStrv) size_words = g_strsplit(quantity_bytes(amount).text, " ", 2);
        g_autofree char *time_text = g_strjoinv("", time_words),
                        *size_text = g_strjoinv("", size_words);
        assert_true(quantity_parse_time(time_text, &time) &&
                    quantity_parse_bytes(size_text, &bytes));
        assert_true(llabs(time - amount) <= amount / 199 && llabs(bytes - amount) <= amount / 199);
    }
    int64_t time;
    const char *bad[] = {"",     ".",   "1.2.3", "-1",  "+1",          "1e3",
                         "0x10", "inf", "1 s",   "10M", "99999999999h"};
    for (size_t index = 0; index < G_N_ELEMENTS(bad); index++)
        assert_false(quantity_parse_time(bad[index], &time));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_tile_the_time_however_late_they_come),
        cmocka_unit_test(a_group_of_slots_has_as_many_ticks),
        cmocka_unit_test(ticks_can_keep_apart_and_come_as_often),
        cmocka_unit_test(ticks_that_a_delay_cost_are_not_made_up),
        cmocka_unit_test(skid_is_what_neither_chance_nor_lockstep_explains),
        cmocka_unit_test(a_budget_holds_to_its_share),
        cmocka_unit_test(quantiles_of_pauses_are_close),
        cmocka_unit_test(times_and_sizes_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
