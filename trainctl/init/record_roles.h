/* Decides which features of a project's records are the input and the target. */
#pragma once

#include "trainctl/init/findings.h"

/* From the first few records, sets the task and how each side is stored. */
enum td_status record_roles_find(const struct byte_span *records, int count,
                                 struct findings *findings, struct td_error *err);
