#include "formats/findings.h"

enum verdict findings_verdict(const GPtrArray *findings)
{
    enum verdict worst = VERDICT_PASS;
    for (uint32_t i = 0; i < findings->len; i++)
        worst = MAX(worst, ((const struct finding *)findings->pdata[i])->verdict);
    return worst;
}

static void write_culprits(struct sheet *sheet, const GPtrArray *culprits, const char *title)
{
    if (culprits->len == 0)
        return;
    sheet_table(sheet, "rc");
    sheet_cells(sheet, "share", title, NULL);
    for (uint32_t i = 0; i < culprits->len; i++) {
        const struct culprit *culprit = culprits->pdata[i];
        sheet_cells(sheet, culprit->figure, culprit->frames, NULL);
    }
}

void findings_write(const GPtrArray *findings, const char *name, enum sheet_style style,
                    FILE *stream)
{
    static const char *const outcomes[] = {[VERDICT_PASS] = "passed",
                                           [VERDICT_UNSURE] = "has too few samples to tell",
                                           [VERDICT_FAIL] = "failed"};
    static const char *const results[] = {[VERDICT_NOTE] = "note",
                                          [VERDICT_PASS] = "ok",
                                          [VERDICT_UNSURE] = "UNSURE",
                                          [VERDICT_FAIL] = "FAIL"};
    SCOPED(sheet_guard) struct sheet *sheet = sheet_create(style, stream);
    sheet_heading(sheet, "The check of %s %s", name, outcomes[findings_verdict(findings)]);
    sheet_table(sheet, "lcl");
    sheet_cells(sheet, "result", "rule", "found", NULL);
    for (uint32_t i = 0; i < findings->len; i++) {
        const struct finding *finding = findings->pdata[i];
        sheet_cells(sheet, results[finding->verdict], finding->rule, finding->found, NULL);
    }
    for (uint32_t i = 0; i < findings->len; i++) {
        const struct finding *finding = findings->pdata[i];
        if (finding->functions->len + finding->stacks->len > 0)
            sheet_heading(sheet, "Behind %s", finding->rule);
        write_culprits(sheet, finding->functions, "function, with its callees");
        write_culprits(sheet, finding->stacks, "stack");
    }
}
