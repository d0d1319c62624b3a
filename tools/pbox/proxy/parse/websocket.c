// SPDX-License-Identifier: GPL-2.0
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "session/alloc.h"
#include "websocket.h"

#define BIT_FIN		0x80
#define BITS_RESERVED	0x70
#define BITS_OPCODE	0x0f
#define BIT_MASKED	0x80
#define BITS_LENGTH	0x7f
#define LENGTH_16	126
#define LENGTH_64	127

void ws_mask(void *data, size_t len, const uint8_t mask[4], uint64_t offset)
{
	uint8_t *bytes = data, turned[8];
	uint64_t wide, word;
	size_t at = 0;

	for (size_t i = 0; i < sizeof(turned); i++)
		turned[i] = mask[(offset + i) % 4];
	memcpy(&wide, turned, sizeof(wide));
	for (; len - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		word ^= wide;
		memcpy(bytes + at, &word, sizeof(word));
	}
	for (; at < len; at++)
		bytes[at] ^= turned[at % 4];
}

/* How many bytes of length follow the first two of a header. */
static size_t length_size(uint8_t second)
{
	if ((second & BITS_LENGTH) == LENGTH_64)
		return 8;
	return (second & BITS_LENGTH) == LENGTH_16 ? 2 : 0;
}

static uint8_t length_code(uint64_t len)
{
	if (len > UINT16_MAX)
		return LENGTH_64;
	return len >= LENGTH_16 ? LENGTH_16 : len;
}

size_t ws_write_header(uint8_t out[WS_HEADER_MAX], enum ws_opcode opcode, bool fin, uint64_t len,
		       const uint8_t *mask)
{
	size_t at = 2;

	out[0] = (fin ? BIT_FIN : 0) | opcode;
	out[1] = (mask ? BIT_MASKED : 0) | length_code(len);
	for (size_t i = length_size(out[1]); i--;)
		out[at++] = len >> 8 * i;
	if (!mask)
		return at;
	memcpy(out + at, mask, 4);
	return at + 4;
}

static int refuse(struct ws_reader *reader, int code, const char *error)
{
	reader->close_code = code;
	reader->error = error;
	return -1;
}

/* What is wrong with the first two bytes, or NULL. */
static const char *start_fault(const struct ws_reader *reader)
{
	uint8_t opcode = reader->header[0] & BITS_OPCODE, len = reader->header[1] & BITS_LENGTH;

	if (reader->header[0] & BITS_RESERVED)
		return "a frame has reserved bits set";
	if ((opcode > WS_BINARY && opcode < WS_CLOSE) || opcode > WS_PONG)
		return "a frame has an unknown opcode";
	if (!!(reader->header[1] & BIT_MASKED) != reader->from_client)
		return reader->from_client ? "a client's frame is not masked" :
					     "a server's frame is masked";
	if (opcode >= WS_CLOSE) {
		if (!(reader->header[0] & BIT_FIN) || len > WS_CONTROL_MAX)
			return "a control frame is fragmented or too long";
		return opcode == WS_CLOSE && len == 1 ? "a close frame has half a code" : NULL;
	}
	if (opcode == WS_CONTINUATION)
		return reader->message ? NULL : "a frame continues no message";
	return reader->message ? "a message begins within another" : NULL;
}

static int begin_frame(struct ws_reader *reader)
{
	uint8_t opcode = reader->header[0] & BITS_OPCODE;
	size_t size = length_size(reader->header[1]);
	uint64_t len = size ? 0 : reader->header[1] & BITS_LENGTH;

	for (size_t i = 0; i < size; i++)
		len = len << 8 | reader->header[2 + i];
	if (len > INT64_MAX || length_code(len) != (reader->header[1] & BITS_LENGTH))
		return refuse(reader, WS_CLOSE_PROTOCOL, "a frame's length is not in its proper form");
	if (opcode < WS_CLOSE) {
		if (opcode != WS_CONTINUATION) {
			reader->message = opcode;
			reader->message_len = 0;
		}
		if (len > (reader->message_max ?: INT64_MAX) - reader->message_len)
			return refuse(reader, WS_CLOSE_TOO_BIG, "a message is too long");
		reader->message_len += len;
	}
	reader->frame_len = len;
	reader->offset = 0;
	reader->in_payload = true;
	return 0;
}

static int add_to_header(struct ws_reader *reader, uint8_t byte)
{
	reader->header[reader->header_len++] = byte;
	if (reader->header_len < 2)
		return 0;
	if (reader->header_len == 2 && start_fault(reader))
		return refuse(reader, WS_CLOSE_PROTOCOL, start_fault(reader));
	if (reader->header_len < 2 + length_size(reader->header[1]) + (reader->from_client ? 4 : 0))
		return 0;
	return begin_frame(reader);
}

static size_t read_payload(struct ws_reader *reader, uint8_t *data, size_t len,
			   struct ws_piece *piece)
{
	enum ws_opcode opcode = reader->header[0] & BITS_OPCODE;
	uint64_t start = reader->offset;
	bool control = opcode >= WS_CLOSE, last = len >= reader->frame_len - start;

	if (last)
		len = reader->frame_len - start;
	if (reader->from_client)
		ws_mask(data, len, reader->header + reader->header_len - 4, start);
	if (control)
		memcpy(reader->control + start, data, len);
	reader->offset += len;
	if (!last && (control || !len))
		return len;

	*piece = (struct ws_piece){
		.present = true,
		.opcode = opcode,
		.message = control ? opcode : reader->message,
		.fin = reader->header[0] & BIT_FIN,
		.first = control || !start,
		.last = last,
		.frame_len = reader->frame_len,
		.data = control ? reader->control : data,
		.len = control ? reader->frame_len : len,
	};
	if (last) {
		reader->in_payload = false;
		reader->header_len = 0;
		if (!control && piece->fin)
			reader->message = WS_CONTINUATION;
	}
	return len;
}

ssize_t ws_read(struct ws_reader *reader, void *data, size_t len, struct ws_piece *piece)
{
	uint8_t *bytes = data;
	size_t at = 0;

	*piece = (struct ws_piece){};
	if (reader->error)
		return -1;
	if (!len)
		return 0;
	while (at < len && !reader->in_payload)
		if (add_to_header(reader, bytes[at++]))
			return -1;
	if (reader->in_payload)
		at += read_payload(reader, bytes + at, len - at, piece);
	return at;
}

void ws_accept(const char *key, char accept[WS_ACCEPT_SIZE])
{
	__autofree char *text = xasprintf("%s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key);
	unsigned char digest[SHA_DIGEST_LENGTH];

	must(SHA1((unsigned char *)text, strlen(text), digest));
	EVP_EncodeBlock((unsigned char *)accept, digest, sizeof(digest));
}
