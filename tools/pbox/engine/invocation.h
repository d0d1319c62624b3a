/* SPDX-License-Identifier: GPL-2.0 */
/* runc's command line: how it is read, and how it is passed on to the wrapped runtime. */
#ifndef PBOX_ENGINE_INVOCATION_H
#define PBOX_ENGINE_INVOCATION_H

#include <jansson.h>

#include "error.h"

#define CONTAINER_ID_MAX	256

struct invocation;

/**
 * struct verb - a row of the table in verbs.c
 * @name: its word
 * @synopsis: what follows that in a usage line
 * @summary: one line
 * @options: words of the form [LETTER,]NAME[=], where the sign says that it takes a value
 * @min_operands: the fewest operands.  If it needs one, the first is a container's id.
 * @max_operands: the most; or -1 for any number, and then the first ends the options
 * @run: returns the exit status, or a negative errno after filling the error
 */
struct verb {
	const char *name;
	const char *synopsis;
	const char *summary;
	const char *options;
	int min_operands, max_operands;
	int (*run)(struct invocation *call, struct pb_error *err);
};

/* Ended by an empty row. */
extern const struct verb verbs[];

/**
 * struct invocation - a parsed command line
 * @globals: [NAME, VALUE] for each option before the verb; VALUE is null for a switch
 * @verb: NULL until one is found
 * @options: the verb's, likewise
 * @operands: the other words
 * @id: the container's, or NULL
 */
struct invocation {
	json_t *globals;
	const struct verb *verb;
	json_t *options;
	json_t *operands;
	const char *id;
};

/* @argv lacks the program's name.  Free @call whatever the result. */
int invocation_parse(struct invocation *call, char *const *argv, struct pb_error *err);
void invocation_free(struct invocation *call);

/* These take its globals or options.  The last value given; "" for a switch; else NULL. */
const char *option_get(const json_t *options, const char *name);
/* In the place of any other.  @value is NULL for a switch. */
void option_set(json_t *options, const char *name, const char *value);
void option_drop(json_t *options, const char *name);

/* The container's cgroup is a unit of systemd's. */
bool invocation_uses_systemd(const struct invocation *call);
/* Makes it a call of @verb on the same container, with no options. */
void invocation_turn(struct invocation *call, const char *verb);
/* Runs @program on it, with @stdio if that is given.  Returns its status, as a shell gives it. */
int invocation_run(const struct invocation *call, const char *program, const int stdio[3],
		   struct pb_error *err);
/* The words for that, to be freed by strings_free(). */
char **invocation_words(const struct invocation *call, const char *program);
/* Becomes @program, so that it gets the caller's signals.  Returns only if that fails. */
int invocation_become(const struct invocation *call, const char *program, struct pb_error *err);

/* To stderr, and to --log in its format. */
void invocation_complain(const struct invocation *call, const struct pb_error *err);

#endif /* PBOX_ENGINE_INVOCATION_H */
