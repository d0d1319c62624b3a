/* SPDX-License-Identifier: GPL-2.0 */
/* The session that runs a record again, from its start to its sealed evidence. */
#ifndef PBOX_REPLAY_EXECUTE_H
#define PBOX_REPLAY_EXECUTE_H

#include "replay/drive.h"

/**
 * struct execution - what came of it
 * @name: the new session's, to be freed; or NULL if there was none
 * @evidence: likewise its folder
 * @signer: the key that sealed that
 * @stuck: if it has a code, why the rest of the record was not repeated
 */
struct execution {
	char *name;
	char *evidence;
	uint8_t signer[KEY_PUBLIC_SIZE];
	struct pb_error stuck;
};

/* For a sealed record.  With @notices, the session's go to stderr. */
int execute(struct config *config, const struct index *index, const struct pace *pace,
	    bool notices, struct execution *execution, struct pb_error *err);
void execution_free(struct execution *execution);

#endif /* PBOX_REPLAY_EXECUTE_H */
