/* SPDX-License-Identifier: GPL-2.0 */
/* What layout.lds places below the vDSO's text. */
#ifndef _PBOX_CLOCK_VDSO_LAYOUT_H
#define _PBOX_CLOCK_VDSO_LAYOUT_H

#include "../page.h"

/* Hidden, so that they are reached by their offsets and need no relocation. */
#pragma GCC visibility push(hidden)
extern const struct pbox_tick_page tick_page;
extern long last_reading;
#pragma GCC visibility pop

#endif /* _PBOX_CLOCK_VDSO_LAYOUT_H */
