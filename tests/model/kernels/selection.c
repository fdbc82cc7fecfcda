#include <criterion/criterion.h>

#include "model/kernels/kernels.h"

Test(selection, finds_sets_by_name)
{
    cr_assert_str_eq(kernels_find("portable")->name, "portable");
    cr_assert_eq(kernels_find(kernels_best()->name), kernels_best());
    cr_assert_null(kernels_find("altivec"));
    cr_assert(!kernels_find("neon") || !kernels_find("avx2"));
}

Test(selection, no_supported_set_is_wider_than_the_best)
{
    const char *names[] = {"portable", "avx2", "avx512", "neon"};
    for (int i = 0; i < 4; i++) {
        const struct kernels *set = kernels_find(names[i]);
        if (set)
            cr_assert_leq(set->width, kernels_best()->width);
        else
            cr_log_info("%s is skipped: this CPU lacks it", names[i]);
    }
}
