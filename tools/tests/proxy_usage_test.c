// SPDX-License-Identifier: GPL-2.0
#include "proxy/parse/usage.h"
#include "proxy_parse.h"

#define JSON	"application/json; charset=utf-8"
#define EVENTS	"text/event-stream"

/* Single quotes stand for double ones. */
static char *quoted(const char *text)
{
	char *copy = xstrdup(text);

	for (char *c = copy; (c = strchr(c, '\''));)
		*c = '"';
	return copy;
}

static void assert_counts(const char *type, const char *answer, const char *counts)
{
	__autofree char *expected = quoted(counts);
	__autofree char *text = quoted(answer);
	size_t len = strlen(text);

	for_each_step(step) {
		struct usage *usage = usage_new(type);

		for (size_t at = 0; at < len; at += step)
			usage_feed(usage, text + at, MIN(step, len - at));
		assert_json(usage_tokens(usage), expected);
		usage_free(usage);
	}
}

static void openai(void **state)
{
	assert_counts(JSON, "{'choices':[{'message':{'content':'}\\\\'}}],\n 'usage' : {"
		      "'prompt_tokens': 19 ,'completion_tokens':10,'total_tokens':29,"
		      "'prompt_tokens_details':{'cached_tokens':4,'audio_tokens':1},"
		      "'completion_tokens_details':{'reasoning_tokens':0}}}",
		      "{'input':19,'output':10,'cached':4,'reasoning':0}");
	assert_counts(JSON, "{'data':[{'embedding':[0.5,-1e-3]}],'usage':{'prompt_tokens':8,"
		      "'total_tokens':8}}", "{'input':8,'output':0}");
	assert_counts(EVENTS, "data: {'choices':[{'delta':{}}],'usage':null}\n\n"
		      "data: {'choices':[],'usage':{'prompt_tokens':3,'completion_tokens':4}}\n\n"
		      "data: [DONE]\n\n", "{'input':3,'output':4}");
	assert_counts(EVENTS, "event: response.completed\ndata: {'response':{'usage':{"
		      "'input_tokens':37,'input_tokens_details':{'cached_tokens':30,"
		      "'cache_write_tokens':2},'output_tokens':11,"
		      "'output_tokens_details':{'reasoning_tokens':5}}}}\n\n",
		      "{'input':37,'output':11,'cached':30,'cache_write':2,'reasoning':5}");
}

static void anthropic(void **state)
{
	assert_counts(JSON, "{'usage':{'input_tokens':5,'cache_read_input_tokens':100,"
		      "'cache_creation_input_tokens':20,'output_tokens':7,"
		      "'iterations':[{'input_tokens':99}],"
		      "'output_tokens_details':{'thinking_tokens':3}}}",
		      "{'input':125,'output':7,'cached':100,'cache_write':20,'reasoning':3}");
	assert_counts(EVENTS, "event: message_start\r\ndata: {'message':{'usage':{"
		      "'input_tokens':25,'output_tokens':1}}}\r\n\r\n"
		      "event: message_delta\r\ndata: {'usage':{'output_tokens':9}}\r\n\r\n"
		      "data: {'usage':{'input_tokens':null,'output_tokens':15}}\r\n\r\n",
		      "{'input':25,'output':15}");
}

static void a_gateway_with_both_names(void **state)
{
	assert_counts("application/vnd.a+json", "{'usage':{'prompt_tokens':105,"
		      "'completion_tokens':7,'cache_read_input_tokens':100}}",
		      "{'input':105,'output':7,'cached':100}");
}

static void the_syntax_of_events(void **state)
{
	static const char *const cases[] = {
		"\357\273\277data:{'usage':{'output_tokens':2}}\r\r",
		"data: {'usage':\r\n: comment\r\nid: }\r\ndata: {'output_tokens':2}}\r\n\r\n",
		"data: {'never ends\n\ndata: {'usage':{'output_tokens':2}}\n\n",
		"data: {'usage':{'output_tokens':2}}\n\n: data: {'usage':{'output_tokens':3}}\n\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_counts(EVENTS, cases[i], "{'input':0,'output':2}");
}

static void no_count_where_there_is_none(void **state)
{
	static const char *const cases[] = {
		"", "{'usage':null}", "{'usage':{}}", "{'input_tokens':5}",
		"{'text':'\\'usage\\':{\\'input_tokens\\':5}'}",
		"{'a\\'usage':{'input_tokens':5}}",
		"{'content':[{'input':{'usage':{'input_tokens':5}}}]}",
		"{'message':{'message':{'usage':{'input_tokens':5}}}}",
		"[{'usage':{'input_tokens':5}}]", "{'usage':[{'input_tokens':5}]}",
		"{'usage':{'input_tokens':'5'}}", "{'usage':{'input_tokens':-5}}",
		"{'usage':{'input_tokens':5.5}}", "{'usage':{'input_tokens':5e3}}",
		"{'usage':{'input_tokens':[5]}}", "{'usage':{'input_tokens':5",
		"{'usage':{'input_tokens':18446744073709551617}}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_counts(JSON, cases[i], "none");
	assert_counts("text/plain", "{'usage':{'input_tokens':5}}", "none");
	assert_counts(NULL, "{'usage':{'input_tokens':5}}", "none");
}

static void any_length_and_depth(void **state)
{
	__autobytes struct bytes answer = {};

	bytes_add_text(&answer, "{'a':");
	add_times(&answer, "[{'usage':", 10000);
	bytes_add_text(&answer, "'");
	add_times(&answer, "]}", 50000);
	bytes_add_text(&answer, "'");
	add_times(&answer, "}]", 10000);
	bytes_add_text(&answer, ",'usage':{'input_tokens':1,'output_tokens':2}}");
	assert_counts(JSON, answer.data, "{'input':1,'output':2}");
}

static void messages_add_up(void **state)
{
	__autofree char *text = quoted("{'response':{'usage':{'input_tokens':3,'output_tokens':4,"
				       "'input_token_details':{'cached_tokens':1}}}}");
	struct usage *usage = usage_new(JSON);

	for (int i = 0; i < 2; i++) {
		usage_feed(usage, text, strlen(text));
		usage_next(usage);
	}
	assert_json(usage_tokens(usage), "{\"input\":6,\"output\":8,\"cached\":2}");
	usage_free(usage);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(openai),
		cmocka_unit_test(anthropic),
		cmocka_unit_test(a_gateway_with_both_names),
		cmocka_unit_test(the_syntax_of_events),
		cmocka_unit_test(no_count_where_there_is_none),
		cmocka_unit_test(any_length_and_depth),
		cmocka_unit_test(messages_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
