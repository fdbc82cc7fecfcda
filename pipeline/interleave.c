#include "pipeline/interleave.h"

void interleave_begin_pass(struct interleave *at, const struct plan *plan)
{
    int most = plan->shuffle ? MAX_LANES : 1;
    at->pass_size = file_queue_pass_size(&plan->files, at->pass);
    at->next_place = at->lane_count = at->pass_size < most ? at->pass_size : most;
    at->turn = 0;
    for (int i = 0; i < at->lane_count; i++)
        at->lanes[i] = (struct lane){.place = i};
}

static void end_file(struct interleave *at)
{
    if (at->next_place < at->pass_size) {
        at->lanes[at->turn] = (struct lane){.place = at->next_place++};
        return;
    }
    at->lanes[at->turn] = at->lanes[--at->lane_count];
    if (at->turn == at->lane_count)
        at->turn = 0;
    if (at->lane_count == 0)
        at->pass++;
}

void interleave_step(struct interleave *at, const struct plan *plan, const struct element *element)
{
    if (element->kind == ELEMENT_END_OF_FILE) {
        at->crop = 0;
        end_file(at);
        return;
    }
    at->crop = element->origin.crop + 1;
    if (at->crop < plan->crops)
        return;
    struct lane *lane = &at->lanes[at->turn];
    lane->position.offset = element->next_offset;
    lane->position.index++;
    lane->bad_records += element->kind == ELEMENT_BAD_RECORD;
    at->crop = 0;
    at->serial++;
    at->turn = at->turn + 1 == at->lane_count ? 0 : at->turn + 1;
}

int interleave_files_left(const struct interleave *at, const struct plan *plan, int most)
{
    if (interleave_ended(at, plan))
        return 0;
    int64_t passes = plan->passes - at->pass, left = 0;
    if (!interleave_between_passes(at)) {
        passes--;
        left = at->pass_size - at->next_place;
    }
    left += (passes < most ? passes : most) * plan->files.source.file_count;
    return left < most ? (int)left : most;
}
