/* Criterion maps the memory that it shares with each test at 0x200000000000 + (rand_r() << 24).
 * On x86-64 ThreadSanitizer allows hardly any of those addresses, so this takes the place of the C
 * library's rand_r and leads to the range that it does allow, from 0x550000000000. */
#include <stdlib.h>

#if defined(__SANITIZE_THREAD__) && defined(__x86_64__)
int rand_r(unsigned *seed)
{
    return 0x350000 + (int)(++*seed % 0x1000);
}
#endif
