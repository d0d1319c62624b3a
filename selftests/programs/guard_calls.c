// SPDX-License-Identifier: GPL-2.0
/* Succeeds if every system call that is tampering fails with EPERM. */
#include "guard_calls.h"

int main(void)
{
	return make_guarded_calls("", EPERM, -1, -1);
}
