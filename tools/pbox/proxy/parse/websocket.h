/* SPDX-License-Identifier: GPL-2.0 */
/* WebSocket frames (RFC 6455), with no extension: leave Sec-WebSocket-Extensions out. */
#ifndef PBOX_PARSE_WEBSOCKET_H
#define PBOX_PARSE_WEBSOCKET_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define WS_HEADER_MAX	14
#define WS_CONTROL_MAX	125
#define WS_ACCEPT_SIZE	29

#define WS_CLOSE_PROTOCOL	1002
#define WS_CLOSE_POLICY		1008
#define WS_CLOSE_TOO_BIG	1009

enum ws_opcode {
	WS_CONTINUATION = 0,
	WS_TEXT = 1,
	WS_BINARY = 2,
	WS_CLOSE = 8,
	WS_PING = 9,
	WS_PONG = 10,
};

/**
 * struct ws_reader - one direction; set the first two fields and zero the rest
 * @from_client: frames must be masked; else they must not be
 * @message_max: the most bytes of a message, over all its frames; 0 for 2^63 - 1
 * @close_code: after a refusal, WS_CLOSE_PROTOCOL or WS_CLOSE_TOO_BIG
 * @error: after a refusal, a static text
 */
struct ws_reader {
	bool from_client;
	uint64_t message_max;
	int close_code;
	const char *error;
	/* private: */
	uint8_t header[WS_HEADER_MAX], control[WS_CONTROL_MAX];
	size_t header_len;
	bool in_payload;
	enum ws_opcode message;
	uint64_t frame_len, offset, message_len;
};

/**
 * struct ws_piece - some of a frame's payload, unmasked; a control frame comes whole
 * @present: false if there is nothing yet, and the rest is then zero
 * @opcode: the frame's own
 * @message: that of its message, so never WS_CONTINUATION
 * @fin: the frame is its message's last
 * @first: this piece begins the frame
 * @last: this piece ends it
 * @frame_len: of the whole payload
 * @data: within the input or the reader, and valid until the next call
 * @len: 0 only in an empty frame
 */
struct ws_piece {
	bool present;
	enum ws_opcode opcode, message;
	bool fin, first, last;
	uint64_t frame_len;
	uint8_t *data;
	size_t len;
};

/* Unmasks in place.  Returns how much it used, or -1 for good.  Call it until all is used. */
ssize_t ws_read(struct ws_reader *reader, void *data, size_t len, struct ws_piece *piece);

/* Returns the header's length.  @mask is a client's four bytes, or NULL. */
size_t ws_write_header(uint8_t out[WS_HEADER_MAX], enum ws_opcode opcode, bool fin, uint64_t len,
		       const uint8_t *mask);
/* Masks or unmasks bytes that lie at @offset in their payload. */
void ws_mask(void *data, size_t len, const uint8_t mask[4], uint64_t offset);

/* The Sec-WebSocket-Accept for a Sec-WebSocket-Key, which a replay must work out afresh. */
void ws_accept(const char *key, char accept[WS_ACCEPT_SIZE]);

#endif /* PBOX_PARSE_WEBSOCKET_H */
