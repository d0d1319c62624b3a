/* SPDX-License-Identifier: GPL-2.0 */
/* A recorded command that runs again, and is given its recorded input. */
#ifndef PBOX_REPLAY_PLAYER_H
#define PBOX_REPLAY_PLAYER_H

#include "replay/body.h"
#include "replay/index.h"
#include "session/caller.h"

/**
 * struct player - one command
 * @link: in its owner's list
 * @number: its number, in both sessions
 * @session: where it runs
 * @caller: has the command while it does; its output goes only to the evidence
 * @argv: its words
 * @input: its stdin, as far as that is due
 * @pipe: which leads there, or -1
 * @on_room: waits for that
 * @input_ends: the recorded time at which @pipe is to close: 0 once that is due, or FOREVER
 * @astray: its output fell short of the record's, so it is not waited for again
 * @start: what of @buffer is yet to be written
 * @end: see @start
 * @buffer: from @input
 */
struct player {
	LIST_ENTRY(player) link;
	unsigned int number;
	struct session *session;
	struct caller caller;
	char **argv;
	struct body input;
	int pipe;
	struct event *on_room;
	uint64_t input_ends;
	bool astray;
	size_t start, end;
	char buffer[RELAY_BUFFER_SIZE];
};

/* Starts the command of the "command" @event.  @player needs freeing whatever the result. */
int player_start(struct session *session, const struct index *index, const json_t *event,
		 struct player **player, struct pb_error *err);
/* For one whose command has ended. */
void player_free(struct player *player);

/* The input up to that event is due; or its end is. */
void player_feed(struct player *player, const struct mark *mark);
void player_end_input(struct player *player);

/* The "size" of a "command" or "resize" event. */
struct winsize player_window(const json_t *event);

#endif /* PBOX_REPLAY_PLAYER_H */
