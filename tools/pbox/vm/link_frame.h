/* SPDX-License-Identifier: GPL-2.0 */
/* The link's frames, and what its two files share. */
#ifndef PBOX_VM_LINK_FRAME_H
#define PBOX_VM_LINK_FRAME_H

#include <event2/buffer.h>
#include <sys/queue.h>

#include "vm/link.h"

#define FRAME_DATA_MAX	(64 << 10)
#define LINK_BUCKETS	256

enum frame_type {
	FRAME_MESSAGE = 1,	/* so many bytes of JSON follow */
	FRAME_DATA,		/* so many of the stream's follow */
	FRAME_CREDIT,		/* so many have been written, and as many more may come */
	FRAME_END,		/* no more will come */
	FRAME_STOP,		/* no more can be written */
	FRAME_RESET,		/* both, and not in order */
};

/* Little-endian, as both ends are. */
struct frame {
	uint32_t type;
	uint32_t stream;
	uint32_t length;
};

/**
 * struct link - one end
 * @base: its loop
 * @fd: the connection
 * @ops: its owner's
 * @arg: for those
 * @in: a frame that is not yet whole
 * @out: what is unsent
 * @on_input: reads
 * @on_room: writes
 * @finish: tells the owner of @failure
 * @failure: if this has a code, why it is broken
 * @deaf: the peer takes nothing more, though it may have more to say
 * @streams: by their numbers
 * @nr_streams: how many
 * @last_stream: the number of the latest
 * @queued: the bytes in their queues
 */
struct link {
	struct event_base *base;
	int fd;
	const struct link_ops *ops;
	void *arg;
	struct evbuffer *in, *out;
	struct event *on_input, *on_room, *finish;
	struct pb_error failure;
	bool deaf;
	LIST_HEAD(, stream) streams[LINK_BUCKETS];
	unsigned int nr_streams;
	int last_stream;
	size_t queued;
};

/* @data is NULL for a frame with no bytes. */
void link_put_frame(struct link *link, enum frame_type type, int stream, const void *data,
		    size_t length);

/* Takes the frame's bytes, if it has any, from link->in. */
int streams_receive(struct link *link, const struct frame *frame, struct pb_error *err);
void streams_free(struct link *link);

#endif /* PBOX_VM_LINK_FRAME_H */
