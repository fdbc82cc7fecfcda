/* From what a draft says to what a job means. */
#pragma once

#include "config/draft.h"

/* Fills a zeroed job's values, settings and warnings, in the draft's arena. */
enum td_status resolve_job(const struct draft *draft, struct job *job, struct td_error *err);

/* Checks the rules that involve several keys. */
enum td_status check_rules(const struct draft *draft, const struct job *job, struct td_error *err);
