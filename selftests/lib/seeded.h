/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For tests that make random choices.  PBOX_SEED chooses the seed.  PBOX_SECONDS
 * asks for rounds until that time is over, in place of the least that will do.
 */
#ifndef SELFTESTS_SEEDED_H
#define SELFTESTS_SEEDED_H

#include <stdbool.h>
#include <stdint.h>

/* The state of one sequence of choices. */
struct dice {
	uint64_t state;
};

/* How an operation has fared.  Processes may share it. */
struct tally {
	unsigned long ran, succeeded;
};

uint64_t dice_next(struct dice *dice);

/* From 0 to @sides - 1. */
static inline unsigned int roll(struct dice *dice, unsigned int sides)
{
	return dice_next(dice) % sides;
}

static inline bool one_in(struct dice *dice, unsigned int n)
{
	return !roll(dice, n);
}

#define PICK(dice, array)	((array)[roll(dice, ARRAY_SIZE(array))])

/* Reads the variables, and prints the seed. */
struct dice seeded_start(void);
/*
 * Whether to run one more after @rounds rounds.  The scheduler decides what a
 * round achieves, so there are a few more for as long as the test is not @covered.
 */
bool seeded_wants_round(unsigned int rounds, bool covered);

/* Returns @succeeded. */
bool tally_add(struct tally *tally, bool succeeded);
void tally_merge(struct tally *tally, const struct tally *more);
void tally_print(const struct tally *tally, const char *name);

#endif /* SELFTESTS_SEEDED_H */
