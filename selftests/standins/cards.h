/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The state of the stand-ins' cards, which a test keeps in files below $STANDIN_CARDS/VENDOR:
 *
 *   N/energy   card N's counter; or minus an error code; or "crash"
 *   N/users    the processes on it
 *   N/pci      its domain, bus, slot and function, in decimal
 *   N/reads    gains a line after each reading
 *   init       an error code for the library's start
 */
#ifndef STANDIN_CARDS_H
#define STANDIN_CARDS_H

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CARDS_MAX	8
#define USERS_MAX	16

/* A negative @card is the library itself. */
static inline FILE *open_state(int card, const char *name, const char *mode)
{
	char path[4096], folder[16] = ".";

	if (card >= 0)
		snprintf(folder, sizeof(folder), "%d", card);
	snprintf(path, sizeof(path), "%s/" VENDOR "/%s/%s", getenv("STANDIN_CARDS") ?: "", folder,
		 name);
	return fopen(path, mode);
}

static inline unsigned int read_numbers(int card, const char *name, unsigned int *numbers,
					unsigned int max)
{
	FILE *file = open_state(card, name, "r");
	unsigned int count = 0;

	while (file && count < max && fscanf(file, "%u", &numbers[count]) == 1)
		count++;
	if (file)
		fclose(file);
	return count;
}

struct address {
	unsigned int domain, bus, slot, function;
};

static inline struct address address_of(int card)
{
	unsigned int parts[] = { 0, 0x30 + card, 0, 0 };

	read_numbers(card, "pci", parts, 4);
	return (struct address){ parts[0], parts[1], parts[2], parts[3] };
}

static inline unsigned int count_cards(void)
{
	unsigned int count = 0;

	for (FILE *file; count < CARDS_MAX && (file = open_state(count, "energy", "r")); count++)
		fclose(file);
	return count;
}

static inline unsigned int start_error(unsigned int no_driver)
{
	unsigned int code = count_cards() ? 0 : no_driver;

	read_numbers(-1, "init", &code, 1);
	return code;
}

/* Returns the error code. */
static inline unsigned int read_counter(int card, uint64_t *counter)
{
	FILE *file = open_state(card, "energy", "r");
	char text[32];

	if (!file || !fgets(text, sizeof(text), file) || !strcmp(text, "crash\n"))
		raise(SIGKILL);
	fclose(file);
	file = open_state(card, "reads", "a");
	if (file) {
		fputs(text, file);
		fclose(file);
	}
	if (*text == '-')
		return strtoul(text + 1, NULL, 0);
	*counter = strtoull(text, NULL, 10);
	return 0;
}

#endif /* STANDIN_CARDS_H */
