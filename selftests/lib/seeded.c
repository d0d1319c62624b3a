// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#include "seeded.h"
#include "util.h"

#define DEFAULT_SEED		1
#define ROUNDS_TO_COVER		10

static uint64_t seconds;
static time_t started;

/* SplitMix64, of which any seed is a good one. */
uint64_t dice_next(struct dice *dice)
{
	uint64_t z = dice->state += 0x9e3779b97f4a7c15ULL;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
	return z ^ z >> 31;
}

static uint64_t number_from(const char *variable, uint64_t otherwise)
{
	const char *text = getenv(variable);
	uint64_t value;
	char *end;

	if (!text)
		return otherwise;
	errno = 0;
	value = strtoull(text, &end, 10);
	if (!isdigit(*text) || *end || errno) {
		fprintf(stderr, "# %s is not a number\n", variable);
		exit(1);
	}
	return value;
}

static time_t now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec;
}

struct dice seeded_start(void)
{
	struct dice dice = { number_from("PBOX_SEED", DEFAULT_SEED) };

	seconds = number_from("PBOX_SECONDS", 0);
	started = now();
	printf("# PBOX_SEED=%" PRIu64 "\n", dice.state);
	fflush(stdout);
	return dice;
}

bool seeded_wants_round(unsigned int rounds, bool covered)
{
	return (uint64_t)(now() - started) < seconds || (!covered && rounds < ROUNDS_TO_COVER);
}

void tally_merge(struct tally *tally, const struct tally *more)
{
	__atomic_add_fetch(&tally->ran, more->ran, __ATOMIC_RELAXED);
	__atomic_add_fetch(&tally->succeeded, more->succeeded, __ATOMIC_RELAXED);
}

bool tally_add(struct tally *tally, bool succeeded)
{
	tally_merge(tally, &(struct tally){ 1, succeeded });
	return succeeded;
}

void tally_print(const struct tally *tally, const char *name)
{
	printf("# %-28s ran %9lu, succeeded %9lu\n", name, tally->ran, tally->succeeded);
}
