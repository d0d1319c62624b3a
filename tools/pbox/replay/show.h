/* SPDX-License-Identifier: GPL-2.0 */
/* A record on stdout, an event at a time. */
#ifndef PBOX_REPLAY_SHOW_H
#define PBOX_REPLAY_SHOW_H

#include "replay/transcript.h"

#define SHOW_BYTES_DEFAULT	(16 << 10)
#define SHOW_EXCHANGES		1024

/**
 * struct show - how far the text has got
 * @transcript: the record
 * @max_bytes: so much is shown of each stream, body and file
 * @start: the time of the first event
 * @exchanges: the bytes of recent ones so far, up and down, by the low bits of their numbers
 */
struct show {
	const struct transcript *transcript;
	uint64_t max_bytes;
	uint64_t start;
	struct {
		uint64_t number, passed[2];
	} exchanges[SHOW_EXCHANGES];
};

/* For people.  It passes over the events that tell them nothing. */
int show_event(struct show *show, json_t *event, struct pb_error *err);
/*
 * @form with each {NAME} or {NAME.NAME} replaced by that field, escaped; {NAME%} is in octal.  A
 * part in [brackets] is left out if one of its fields is absent or false.  Free the result.
 */
char *show_string(const char *form, const json_t *event);

/* The exact bytes of @what, such as "stdout:1".  Documentation/replay.rst has the list. */
int show_raw(const struct transcript *transcript, const char *what, struct pb_error *err);

#endif /* PBOX_REPLAY_SHOW_H */
