// SPDX-License-Identifier: GPL-2.0
#include "proxy/parse/websocket.h"
#include "proxy_parse.h"

/* Writes each frame as "<OPCODE,MESSAGE:PAYLOAD>", with "+" if more follow.  Returns the code. */
static int describe(struct ws_reader reader, struct span wire, size_t step, struct bytes *out)
{
	__autobytes struct bytes copy = {};

	add_span(&copy, wire);
	for (size_t at = 0; at < copy.len;) {
		struct ws_piece piece;
		ssize_t used = ws_read(&reader, copy.data + at, MIN(step, copy.len - at), &piece);
		char text[16];

		if (used < 0)
			return reader.close_code;
		at += used;
		snprintf(text, sizeof(text), "<%d,%d:", piece.opcode, piece.message);
		if (piece.first)
			bytes_add_text(out, text);
		bytes_add(out, piece.data, piece.len);
		if (piece.last)
			bytes_add_text(out, piece.fin ? ">" : "+>");
	}
	return 0;
}

static void a_ping_within_a_message(void **state)
{
	static const struct span wire = SPAN("\1\3one\x89\2hi\0\0\x80\3two\x82\0\x88\2\3\xe8");

	for_each_step(step) {
		__autobytes struct bytes out = {};

		assert_int_equal(describe((struct ws_reader){ .message_max = 6 }, wire, step, &out),
				 0);
		assert_string_equal(out.data,
				    "<1,1:one+><9,9:hi><0,1:+><0,1:two><2,2:><8,8:\3\xe8>");
	}
}

/* Both examples are RFC 6455's. */
static void published_examples(void **state)
{
	static const struct span wire = SPAN("\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
	__autobytes struct bytes out = {};
	char accept[WS_ACCEPT_SIZE];

	assert_int_equal(describe((struct ws_reader){ .from_client = true }, wire, 1, &out), 0);
	assert_string_equal(out.data, "<1,1:Hello>");
	ws_accept("dGhlIHNhbXBsZSBub25jZQ==", accept);
	assert_string_equal(accept, "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
}

static void bad_frames(void **state)
{
	static const struct {
		struct span wire;
		bool from_client;
		int code;
	} cases[] = {
		{ SPAN("\x81\0"), true, 1002 },
		{ SPAN("\x81\x80"), false, 1002 },
		{ SPAN("\xc1\0"), false, 1002 },
		{ SPAN("\x83\0"), false, 1002 },
		{ SPAN("\x8b\0"), false, 1002 },
		{ SPAN("\x09\0"), false, 1002 },
		{ SPAN("\x89\x7e"), false, 1002 },
		{ SPAN("\x88\1"), false, 1002 },
		{ SPAN("\x80\0"), false, 1002 },
		{ SPAN("\1\0\x81\0"), false, 1002 },
		{ SPAN("\x82\x7e\0\1"), false, 1002 },
		{ SPAN("\x82\x7f\x80\0\0\0\0\0\0\0"), false, 1002 },
		{ SPAN("\x82\5"), false, 1009 },
		{ SPAN("\2\3one\x80\2"), false, 1009 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct ws_reader reader = { .from_client = cases[i].from_client, .message_max = 4 };
		__autobytes struct bytes out = {};

		if (describe(reader, cases[i].wire, 3, &out) != cases[i].code)
			fail_msg("case %zu has another code", i);
	}
}

static void frames_are_read_back(void **state)
{
	static const size_t lengths[] = { 0, 1, 9, 125, 126, 65535, 65536 };
	static const uint8_t mask[4] = { 1, 0x80, 0xff, 0x35 };
	unsigned short seed[3] = { 2 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(lengths); i++) {
		struct ws_reader reader = { .from_client = i % 2 };
		__autobytes struct bytes plain = {};
		__autobytes struct bytes wire = {};
		uint8_t header[WS_HEADER_MAX];
		size_t len = lengths[i / 2];

		add_random(&plain, "abcdefg", len, seed);
		bytes_add(&wire, header,
			  ws_write_header(header, WS_BINARY, true, len, i % 2 ? mask : NULL));
		bytes_add(&wire, plain.data, len);
		if (i % 2)
			ws_mask(wire.data + wire.len - len, len, mask, 0);
		for_each_step(step) {
			__autofree char *expected = xasprintf("<2,2:%s>", plain.data);
			__autobytes struct bytes out = {};

			assert_int_equal(describe(reader, bytes_span(&wire), step, &out), 0);
			assert_string_equal(out.data, expected);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ping_within_a_message),
		cmocka_unit_test(published_examples),
		cmocka_unit_test(bad_frames),
		cmocka_unit_test(frames_are_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
