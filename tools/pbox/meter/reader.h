/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The process that reads a session's meters.  It polls on time whatever the Supervisor is doing,
 * and the vendors' libraries, with their threads, hangs and crashes, stay in it.
 */
#ifndef PBOX_METER_READER_H
#define PBOX_METER_READER_H

#include "meter/meter.h"
#include "session/loop.h"

/* Each is answered once the meters have been read for it. */
enum reader_step {
	READER_IDLE,
	READER_START,
	READER_TASK_BEGIN,	/* with its "name" */
	READER_TASK_END,	/* with its number, as "task" */
	/*
	 * The answer is account_to_json()'s, and has "host_cpu_usec" too if that is known.  Each
	 * card says whether it was shared.
	 */
	READER_STOP,
};

struct reader {
	struct child process;
	int link;
};

/*
 * Starts it on a copy of @meters, and the cards that @wanted names.  @found becomes an object
 * with "cards", as in card.h, and with "lacks" if the counters that a total needs cannot be read.
 * Either way, reader_close() must follow.
 */
int reader_open(struct reader *reader, struct loop *loop, const struct meters *meters,
		char *const *wanted, json_t **found, struct pb_error *err);
/* Consumes @fields, which may be NULL, as may @answer. */
int reader_ask(struct reader *reader, enum reader_step step, json_t *fields, json_t **answer,
	       struct pb_error *err);
/* It may be called again. */
void reader_close(struct reader *reader);

#endif /* PBOX_METER_READER_H */
