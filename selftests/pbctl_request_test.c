// SPDX-License-Identifier: GPL-2.0
/* What pbctl shows of requests, with the test as their owner. */
#include <stdarg.h>
#include <sys/resource.h>

#include "wire_test.h"
#include "request.h"

#define HEAD	"POST /path HTTP/1.1\r\nHost: a.test\r\n\r\n"

#define EXPECT_IN(text, part)	EXPECT_TRUE(contains(text, part))

static bool contains(const char *text, const char *part)
{
	bool found = strstr(text, part);

	if (!found)
		fprintf(stderr, "# \"%s\" is not in \"%.2000s\"\n", part, text);
	return found;
}

/* What a line of sh prints, if it succeeds, in a buffer that the next call reuses. */
static const char *__printf(2, 3) run(struct wire *w, const char *fmt, ...)
{
	char line[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	if (box_sh(NULL, "cd %s; B=%s; { %s; } >out", w->box.dir, w->box.name, line))
		return "it failed";
	return text_of("%s/out", w->box.dir);
}

static unsigned long hold(struct wire *w, struct pb_request request, const char *text)
{
	return request_hold(&w->box, request, text, strlen(text));
}

WIRE_TEST(requests_are_shown_as_text_and_answered)
{
	struct pb_request resolved = request_to("a.test", "10.1.2.3");
	struct pb_request odd = request_to(NULL, "192.0.2.9");
	char url[PBOX_URL_SIZE + 1] = "tcp://\033[2J\n";
	unsigned long first;
	const char *out;

	request_prepare(&w->box);
	ASSERT_EQ(0, wire_register(w));
	first = hold(w, request_to("a.test", NULL), HEAD "{\"key\": \"\033[2J\"}");
	resolved.guard = 104;
	ASSERT_NE(0, hold(w, resolved, HEAD "\xff\xfe"));
	memset(url + strlen(url), 'u', PBOX_URL_SIZE - strlen(url));
	odd.method = "STREAM";
	odd.url = url;
	ASSERT_NE(0, hold(w, odd, "\xff\r\n\r\n"));

	out = run(w, "pbctl list $B; pbctl status $B");
	EXPECT_IN(out, " request tcp   a.test:443  ");
	EXPECT_IN(out, "-       -\tPOST https://a.test/path\n");
	EXPECT_IN(out, "\ta.test resolved to 10.1.2.3, which an approval allows: POST https://");
	EXPECT_IN(out, "\tSTREAM tcp://\\x1b[2J\\nuuu");
	EXPECT_IN(out, "uuu... (cut)\n");
	EXPECT_IN(out, "  net                record\n");
	EXPECT_STREQ("[\"request\",\"a.test\",null,443,\"POST\",\"https://a.test/path\",false,null]\n"
		     "[\"request\",\"a.test\",\"10.1.2.3\",443,\"POST\",\"https://a.test/path\",false,null]\n"
		     "[\"request\",null,\"192.0.2.9\",443,\"STREAM\",\"tcp://\\u001b[2J\\nuuuuuuuu\",true,null]\n",
		     run(w, "pbctl list $B --json | jq -c '[%s]'",
			 ".kind, .host, .addr, .port, .method, .url[:19], .truncated, .pid"));
	out = run(w, "pbctl show %lu", first);
	EXPECT_IN(out, "tcp request to a.test:443\n  request   POST https://a.test/path\n");
	EXPECT_IN(out, "  | Host: a.test\\r\\n\n  | \\r\\n\n  | {\"key\": \"\\x1b[2J\"}\n");

	out = run(w, "echo E E F | pbctl review $B; pbctl rule ls $B");
	EXPECT_EQ(NULL, strchr(out, '\033'));
	EXPECT_IN(out, "F: approve the flow, all that this connection sends to a.test:443\n");
	EXPECT_IN(out, " sends to tcp a.test:443\nX: ");
	EXPECT_IN(out, "  address   a.test resolved to 10.1.2.3, which an approval allows\n");
	EXPECT_IN(out, "  | \\r\\n\n  00025  ff fe  ");
	EXPECT_IN(out, " sends to tcp 10.1.2.3:443, by that address or by any name that is allowed\n");
	EXPECT_IN(out, "  00000  ff 0d 0a 0d 0a  ");
	EXPECT_IN(out, "allow  tcp   a.test:443\n");
	EXPECT_IN(out, "allow  tcp   10.1.2.3:443\n");
	EXPECT_EQ(3, wire_counter(w, PBOX_COUNTER_APPROVED));

	out = run(w, "pbctl rule add $B deny '*.B.test.:443' && pbctl rule rm $B A.test:443 %s",
		  "&& echo left && pbctl rule ls $B --json");
	out = strstr(out, "left") ?: "";
	EXPECT_IN(out, "\"dest\":\"*.b.test:443\"");
	EXPECT_EQ(NULL, strstr(out, "a.test"));
}

/* Characters of each size, and line ends, lie across the edges of pbctl's window. */
WIRE_TEST(a_long_body_comes_whole_or_is_said_to_be_cut)
{
	static char text[3 * PBOX_PAYLOAD_MAX];
	unsigned long id;
	const char *out;
	char *at;

	request_prepare(&w->box);
	ASSERT_EQ(0, wire_register(w));
	for (at = stpcpy(text, HEAD); at < text + sizeof(text) - 32;)
		at = stpcpy(at, "😀€é😀€é😀\r\n");
	strcpy(at, "tail");
	id = hold(w, request_to("a.test", NULL), text);

	EXPECT_EQ(0, strcmp(text, run(w, "pbctl show %lu --raw", id)));
	EXPECT_EQ(0, strcmp(text, run(w, "pbctl show %lu --json | jq -j %s", id,
				      "'select((.payload_hex | length) == 2 * .length) | .payload'")));
	out = run(w, "pbctl show %lu", id);
	EXPECT_IN(out, "  | tail\n");
	EXPECT_EQ(NULL, strstr(out, "\\x"));
	out = run(w, "echo v q | pbctl review $B");
	EXPECT_IN(out, " bytes that are not shown\na: approve once, this request alone");
	EXPECT_IN(out, " bytes that are not shown\n  'pbctl show ");
	EXPECT_EQ(NULL, strstr(out, "tail"));
}

WIRE_TEST(a_huge_body_takes_no_memory)
{
	size_t size = getenv("PBOX_SLOW") ? PBOX_REQUEST_MAX : 48 << 20;
	struct pb_request request = request_to("a.test", NULL);
	struct pb_ruling ruling;
	struct rusage usage;
	const char *out;

	request_prepare(&w->box);
	ASSERT_EQ(0, wire_register(w));
	request.payload = request_file(HEAD, strlen(HEAD));
	ASSERT_EQ(0, ftruncate(request.payload, size));
	ASSERT_EQ(0, pb_request(w->box.client, w->box.name, &request, &ruling, &w->box.err));
	EXPECT_EQ(size, atol(run(w, "pbctl show %lu --raw | wc -c", (unsigned long)ruling.hold)));
	ASSERT_EQ(0, getrusage(RUSAGE_CHILDREN, &usage));
	TH_LOG("%zu bytes, in %ld KiB at most", size, usage.ru_maxrss);
	EXPECT_GT(32 << 10, usage.ru_maxrss);

	/* The reader's verdict comes while pbctl waits for room in the pipe. */
	out = run(w, "H=%lu; { pbctl show $H --raw 2>err; echo $? >>err; } | %s",
		  (unsigned long)ruling.hold, "{ head -c1; pbctl reject $H; cat; } >/dev/null; cat err");
	EXPECT_IN(out, "it is gone");
	EXPECT_IN(out, "\n1\n");
}

TEST_HARNESS_MAIN
