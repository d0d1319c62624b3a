// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "report/chart.h"
#include "report/report.h"
#include "report/session.h"
#include "report/value.h"
#include "report_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"

#define SAMPLES		"tools/tests/samples/"
#define HOSTILE \
	"</pre></code></title></svg>\"'><img src=x onerror=y>&amp;<!--\x1b[2J\xe2\x80\xae"

static struct pb_error err;

static const char *const events[][2] = {
	{ "command", "{'command':1,'argv':['sh','-c','a b'],'cwd':'/'}" },
	{ "note", "{'kind':'task_begin','from':'inside','task':'one','data':{}}" },
	{ "note", "{'kind':'input','from':'inside','data':{'cost_uj':7,'unavailable':'x'}}" },
	{ "note", "{'kind':'output','from':'outside','blob':'ab','length':20480}" },
	{ "output", "{'command':1,'stream':'stdout','data':'?','data_base64':'/wo='}" },
	{ "hold", "{'id':5,'kind':'send','proto':'udp','addr':'192.0.2.2','port':9,"
		  "'payload':'p'}" },
	{ "hold", "{'id':6,'kind':'connect','proto':'tcp','addr':'192.0.2.3','port':80}" },
	{ "request", "{'request':5,'method':'GET','url':'http://a.test/','secrets':['K']}" },
	{ "verdict", "{'id':6,'outcome':'rejected','scope':'once','by':{'comm':'no','uid':7}}" },
	{ "verdict", "{'id':5,'outcome':'approved','scope':'flow','by':{'comm':'yes','uid':8}}" },
	{ "flow", "{'request':5,'action':'allow','rule':3}" },
	{ "response", "{'request':5,'status':200}" },
	{ "request_end", "{'request':5,'outcome':'complete','sent':0,'received':2048}" },
	{ "request", "{'request':6,'method':'PUT','url':'http://left.test/','role':'sut'}" },
	{ "hold", "{'request':6,'id':7}" },
	{ "verdict", "{'id':7,'outcome':'cancelled'}" },
	{ "refusal", "{'host':'b.test','port':1,'reason':'r','detail':'d'}" },
	{ "file", "{'class':'passthrough','op':'write','path':'/share/f'}" },
	{ "probing", "{'kind':'marker','path':'/.dockerenv'}" },
	{ "tampering", "{'kind':'module','comm':'insmod'}" },
	{ "findings", "{'totals':{'marker':40}}" },
	{ "lost", "{'count':12}" },
	{ "change", "{'change':'A','kind':'file','path':'/a','mode':420,'size':3,'sha256':'00'}" },
	{ "change", "{'change':'M','kind':'symlink','path':'/b','target':'/c','omitted':'o'}" },
	{ "changes", "{'count':2,'complete':false}" },
	{ "novel", "{'colour':'red'}" },
};

static const char *const documents[][2] = {
	{ "resource.json",
	  "{'wall_usec':4000000,'tokens':{'unavailable':'nobody counted'},'roles':{'sut':{}},"
	  "'tasks':[{'task':'one','outcome':'success','score':0.5,'wall_usec':1500000,"
	  "'begin':'2026-01-01T00:00:01Z','end':'2026-01-01T00:00:02Z','tokens':{'input':9},"
	  "'cpu_usec':{'unavailable':'no cgroup'}},"
	  "{'task':'two','outcome':'failure','ended':false,'overlapped':true,'wall_usec':250}]}" },
	{ "physical.json",
	  "{'energy_uj':12340000,'shared':true,'pue_milli':1200,"
	  "'devices':[{'name':'cpu','energy_uj':5000,'in_total':false,'shared':true}],"
	  "'tasks':[{'task':'one','energy_uj':4000000},{'task':'two','energy_uj':1000000}],"
	  "'per_task':{'count':2,'mean_uj':2500000,'deviation_uj':2121320},"
	  "'power':{'start':'2026-01-01T00:00:00Z','interval_usec':1000000,"
	  "'devices':{'cpu':[2000000,4000000,{'unavailable':'x'},1000000]}}}" },
	{ "identity.json", "{'sut':{'id':'m','version':'v2'},'harness':{'from':'inside'}}" },
	{ "hardware.json", "{'memory':{'bytes':1073741824},'storage':[{'name':'vda'}]}" },
	{ "config.json", "{'settings':{'tier':0,'label':['a=b']}}" },
};

static void expect_html(struct html *html, const char *expected)
{
	__autofree char *got = report_string(html);

	assert_string_equal(got, expected);
}

static void every_argument_is_escaped(void **state)
{
	static const char bytes[] = "a\0\xff\n\xe2\x80\xae<é";
	struct html html = {};

	html_put(&html, "<p title=\"%s\">%d%% %zu %.1f", "\"'<>&\\\r", -1, (size_t)2, 0.25);
	expect_html(&html, "<p title=\"&#34;&#39;&lt;&gt;&amp;\\\\\\r\">-1% 2 0.2");
	html_code(&html, bytes, sizeof(bytes) - 1, 100);
	expect_html(&html, "<code>a\\x00\\xff\\n\\xe2\\x80\\xae&lt;é</code>");
	html_block(&html, bytes, sizeof(bytes) - 1, 100);
	expect_html(&html, "<pre>\na\\x00\\xff\n\\xe2\\x80\\xae&lt;é</pre>");
	html_code(&html, "aéb", 4, 2);
	expect_html(&html, "<code>a</code> <i class=\"cut\">3 more bytes left out</i>");
}

static void amounts_have_three_digits(void **state)
{
	static const struct {
		double amount;
		enum unit unit;
		const char *text;
	} cases[] = {
		{ 0, UNIT_ENERGY, "0 µJ" }, { 999999, UNIT_ENERGY, "1000 mJ" },
		{ 12345678, UNIT_ENERGY, "12.3 J" }, { 1023, UNIT_BYTES, "1023 B" },
		{ 1536, UNIT_BYTES, "1.5 KiB" }, { 9e7, UNIT_TIME, "1.5 min" },
		{ 2.5e8, UNIT_POWER, "250 W" }, { 1250, UNIT_MILLI, "1.25" },
		{ 9007199254740991, UNIT_COUNT, "9007199254740991" }, { 0.07, UNIT_COUNT, "0.07" },
		{ 9.3, UNIT_COUNT, "9.3" },
	};
	char text[AMOUNT_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(amount_text(cases[i].amount, cases[i].unit, text),
				    cases[i].text);
}

/* With @seed, some parts of @value become something else.  Consumes @value. */
static json_t *mutate(json_t *value, uint64_t *seed, bool top)
{
	static const char *const odd[] = {
		"null", "true", "0", "-1", "0.5", "1e300", "9007199254740991", "[]", "{}", "''",
		"[[[1]],{'a':null}]", "{'unavailable':7}", "'a\\u0000b'", "'2500-01-01T00:00:00Z'",
	};
	uint64_t roll = seed && !top ? seeded_next(seed) % 16 : 16;
	const char *name;
	json_t *item;
	size_t i;

	if (roll < 2 || (roll < 6 && json_is_string(value))) {
		json_decref(value);
		if (!roll)
			return report_json(odd[seeded_next(seed) % ARRAY_SIZE(odd)]);
		return roll == 2 ? json_pack("{ss}", "unavailable", HOSTILE) : json_string(HOSTILE);
	}
	json_array_foreach(value, i, item)
		json_array_set_new(value, i, mutate(json_incref(item), seed, false));
	json_object_foreach(value, name, item)
		json_object_set_new(value, name, mutate(json_incref(item), seed, false));
	if (roll < 8 && json_is_object(value))
		json_object_set_new(value, HOSTILE, report_json("[1,2]"));
	return value;
}

static void make_folder(const char *path, uint64_t *seed)
{
	struct evidence *ev = report_begin(path);

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		report_event(ev, events[i][0], mutate(report_json(events[i][1]), seed, true));
	report_event(ev, HOSTILE, json_object());
	for (size_t i = 0; i < ARRAY_SIZE(documents); i++)
		report_document(ev, documents[i][0],
				mutate(report_json(documents[i][1]), seed, false));
	report_seal(ev, "test", false);
}

static void a_session_tells_what_it_recorded(void **state)
{
	static const char *const told[] = {
		"sh -c &#39;a b&#39;", "task_begin from inside, task one",
		"cost_uj 7, unavailable x|", "not shown: 20 KiB in blobs/ab", "stdout\n\\xff\n",
		"novel|colour red", "Events were lost, at least 12",
		"1 added, 1 modified, 0 deleted", "could not list every change",
		"A|/a|file|0644|3 B|00|", "/b &rarr; /c", "write|/share/f|",
		"5 recorded; 1 approved; 1 rejected; 1 cancelled; 1 allowed unasked; 1 refused",
		"PUT http://left.test/ as sut|cancelled", "tasks that overlapped each count",
		"192.0.2.2 port 9\np|approved by yes (uid 8), scope flow",
		"192.0.2.3 port 80|rejected by no (uid 7), scope once",
		"GET http://a.test/ with secrets K|allow by rule 3 |200complete",
		"sent 0 B, received 2 KiB",
		"probing|marker|path /.dockerenv", "tampering|module|comm insmod", "marker 40",
		"guarantee &ldquo;guard&rdquo; did not hold",
		"tokens|unavailable: nobody counted", "CPU: unavailable: no cgroup",
		"1|one|success|0.5|4 J|1.5 s|input 9|", "2|two overlapped|failure cut short||1 J|",
		"hardware was shared", "energy|12.3 J", "pue|1.2", "mean 2.33 W, peak 4 W",
		"cpu|5 mJ|false|true|", "version v2", "memory|bytes 1 GiB",
		"storage|vda ", "label|a=b",
	};
	__autofree char *page = NULL;

	make_folder("ev", NULL);
	page = report_page("ev");
	for (size_t i = 0; i < ARRAY_SIZE(told); i++)
		expect_text(page, told[i]);

	/* 4 W is the top, 150 high; the third sample is a gap; the first task is the 2nd second. */
	assert_non_null(strstr(page, "d=\"M0 75.0H1V0.0H2M3 112.5H4\""));
	assert_non_null(strstr(page, "class=\"span\" x=\"25.00%\" width=\"25.00%\""));
	assert_non_null(strstr(page, "y=\"0.0\" height=\"150.0\"><title>1. one: 4 J"));
	assert_non_null(strstr(page, "\"failed\" x=\"70.50%\" width=\"9.00%\" y=\"112.5\""));
}

static void the_stored_samples_open(void **state)
{
	__autofree char *plain = report_page(SAMPLES "evidence-1");
	__autofree char *recorded = report_page(SAMPLES "record-1");

	expect_text(plain, "clock|not held|no|Tier 0 has the host&#39;s clock");
	expect_text(plain, "unavailable: the session recorded no final list");
	expect_text(recorded, "approved by pbctl (pid 265, uid 0), scope once |200complete");
	expect_text(recorded, "deny by rule 1 |403 from the proxy");
	expect_text(recorded, "A|/tmp/answer|file|0644|44 B|a016e740");
}

static void what_is_absent_says_why(void **state)
{
	struct evidence *ev = report_begin("ev");
	__autofree char *page = NULL;

	report_document(ev, "hardware.json", json_array());
	report_document(ev, "resource.json", report_json("{'tasks':[{'task':'a'},{'task':'b'}]}"));
	report_document(ev, "physical.json", report_json("{'tasks':[{'task':'b','energy_uj':5}]}"));
	report_seal(ev, "test", false);
	page = report_page("ev");
	expect_text(page, "unavailable: the evidence has no config.json");
	expect_text(page, "unavailable: hardware.json is malformed");
	expect_text(page, "Energy: unavailable: physical.json does not list this task");
	expect_no_text(page, "µJ");
}

static void malformed_and_hostile_values_stay_text(void **state)
{
	uint64_t seed = 0x9e3779b97f4a7c15;
	size_t shown = 0, bundles = 0;

	for (int i = 0; i < 50; i++) {
		__autofree char *page = NULL;

		make_folder("ev", &seed);
		page = report_page("ev");
		shown += occurrences(page, "&lt;img src=x");
		if (!report_bundle("run", (char *[]){ "ev", NULL })) {
			free(report_page("run"));
			folder_remove("run");
			bundles++;
		}
		folder_remove("ev");
	}
	assert_true(shown > 500 && bundles > 5);
}

static void expect_changes_found(const char *path, const char *session)
{
	static const char *const files[] = {
		EVIDENCE_EVENTS, "resource.json", "physical.json", "identity.json", "hardware.json",
		EVIDENCE_CONFIG, EVIDENCE_SESSION, EVIDENCE_GUARANTEES,
	};
	__cleanup(appraisal_release) struct appraisal appraisal = {};
	const struct report report = { .path = path, .appraisal = &appraisal };
	size_t count;

	expect_ok(appraise(path, NULL, 0, &appraisal, &err), &err);
	/* Of the folder itself, the last two come from the verifier's memory. */
	count = ARRAY_SIZE(files) - (appraisal.bundle ? 0 : 2);
	for (size_t i = 0; i <= count; i++) {
		__autofree char *file = i < count ? path_join(session, files[i]) :
						    path_join(path, EVIDENCE_MANIFEST);
		__autofree char *text = folder_get(file, NULL);
		char *letter = strrchr(text, '"') - 1;
		struct html page = {};

		/* Still JSON, and in the last event still a whole chain. */
		*letter ^= 1;
		folder_put_text(file, text);
		expect_error(report_authentic(&page, &report, &err), &err, EBADMSG,
			     "changed since it was verified");
		assert_non_null(strstr(err.text, path_below(file, path)));
		assert_int_equal(page.len, 0);
		*letter ^= 1;
		folder_put_text(file, text);
	}
}

static void a_change_after_verifying_gives_no_page(void **state)
{
	make_folder("test", NULL);
	assert_int_equal(report_bundle("run", (char *[]){ "test", NULL }), 0);
	expect_changes_found("test", "test");
	expect_changes_found("run", "run/sessions/test");
}

static void a_flood_hides_no_landmark(void **state)
{
	struct evidence *ev = report_begin("ev");
	__autofree char *page = NULL;

	for (int i = 0; i < SESSION_ROOM + 5; i++) {
		report_event(ev, "probing", json_object());
		report_event(ev, "change", json_pack("{ss}", "change", "D"));
		report_event(ev, "hold", json_pack("{si}", "id", i));
		report_event(ev, "verdict", json_pack("{si,ss}", "id", i, "outcome", "approved"));
	}
	report_event(ev, "tampering", report_json("{'kind':'last'}"));
	report_seal(ev, "test", false);
	page = report_page("ev");
	expect_text(page, "2006 left out here");
	expect_text(page, "tampering|kind last");
	expect_text(page, "tampering|last|");
	expect_text(page, "0 modified, 4005 deleted");
	expect_text(page, "4005 recorded; 4005 approved");
	assert_int_equal(occurrences(page, "Left out for size: 5 rows"), 2);
}

static void huge_values_are_cut(void **state)
{
	__autofree char *huge = must(calloc(1, 1 << 20)), *page = NULL;
	struct evidence *ev = report_begin("ev");
	json_t *wide = json_object(), *list = json_array();

	memset(huge, '"', (1 << 20) - 1);
	for (int i = 0; i < 5000; i++) {
		__autofree char *name = xasprintf("%d", i);

		json_object_set_new(wide, name, json_integer(i));
		json_array_append_new(list, json_integer(i));
	}
	report_event(ev, "output", json_pack("{ss}", "data", huge));
	report_event(ev, huge, json_pack("{sO}", "list", list));
	report_event(ev, "note", json_pack("{sO}", "data", wide));
	report_document(ev, "hardware.json", json_pack("{so,so}", huge, list, "wide", wide));
	for (int i = 0; i < 500; i++)
		report_event(ev, "change", json_pack("{ss#}", "path", huge, 2000));
	report_seal(ev, "test", false);
	page = report_page("ev");
	expect_text(page, "1047551 more bytes left out");
	assert_int_equal(occurrences(page, " more left out"), 4);
	assert_int_equal(occurrences(page, "Left out for size"), 1);
	assert_in_range(strlen(page), 2000000, 2200000);
}

static void long_series_are_drawn_as_means(void **state)
{
	__autojson json_t *tasks = json_array(), *power = NULL;
	json_t *samples = json_array();
	struct html html = {};
	__autofree char *charts = NULL;

	for (int i = 0; i < 10000; i++) {
		json_array_append_new(tasks, json_pack("{si}", "energy_uj", i % 2 ? 100 : 300));
		json_array_append_new(samples, json_integer(i == 77 ? 900 : 0));
	}
	power = json_pack("{si,s{so}}", "interval_usec", 1000, "devices", "cpu", samples);
	chart_energy(&html, tasks, NULL);
	chart_power(&html, power, NULL);
	charts = report_string(&html);
	assert_int_equal(occurrences(charts, ": 200 µJ</title>"), CHART_BARS_MAX);
	assert_non_null(strstr(charts, "mean of up to 40 tasks"));
	assert_int_equal(occurrences(charts, "H"), CHART_POINTS_MAX);
	assert_non_null(strstr(charts, "peak 900 µW"));
	assert_non_null(strstr(charts, "mean of up to 20 samples"));
}

static void a_bundle_shows_its_gaps(void **state)
{
	__autofree char *page = report_page(SAMPLES "bundle-1");

	expect_text(page, "4planned3run1missing2retries2succeeded3failed1unsealed");
	expect_text(page, "Planned, but not run\ncount|");
	expect_text(page, "Outcome\n2|sort|2|unsealed|\n4|sort|3|success|");
	expect_text(page, "4|sort|success|0.5|3|17 µs|3|");
	expect_text(page, "Energy by task\nunavailable: no energy counter is read");
	expect_text(page, "attachments/notes.txt|595cf55e");
	expect_text(page, "sessions/sort-2|unsealed|it attests nothing|");
	assert_int_equal(occurrences(page, "<h3>Timeline"), 2);
}

static void a_large_bundle_keeps_room_for_tampering(void **state)
{
	__autofree char *quotes = must(calloc(1, VALUE_TEXT_MAX + 1)), *page = NULL;
	char *names[24] = {};

	memset(quotes, '"', VALUE_TEXT_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(names) - 1; i++) {
		struct evidence *ev;

		names[i] = xasprintf("s%02zu", i);
		ev = report_begin(names[i]);
		for (int n = 0; n < 90; n++)
			report_event(ev, "change", json_pack("{ss}", "path", quotes));
		report_document(ev, "resource.json", json_pack("{si}", "wall_usec", 2));
		report_document(ev, "physical.json", json_pack("{si}", "energy_uj", (int)i));
		report_seal(ev, names[i], i == 22);
	}
	assert_int_equal(report_bundle("run", names), 0);
	page = report_page("run");
	expect_text(page, "tampering|tampering was detected during the sessionin sessions/s22");
	expect_text(page, "Left out for size: 3 sessions");
	expect_text(page, "23. sessions/s22 tampering");
	expect_text(page, "no plan, so a dropped task would not show");
	expect_text(page, "5. s04: 4 µJ");
	expect_text(page, "5. s04: 2 W");
	assert_int_equal(occurrences(page, "id=\"session-"), 23);
	for (size_t i = 0; names[i]; i++)
		free(names[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_argument_is_escaped),
		cmocka_unit_test(amounts_have_three_digits),
		cmocka_unit_test(the_stored_samples_open),
		cmocka_unit_test(a_bundle_shows_its_gaps),
		cmocka_unit_test(long_series_are_drawn_as_means),
		folder_test(a_session_tells_what_it_recorded),
		folder_test(what_is_absent_says_why),
		folder_test(malformed_and_hostile_values_stay_text),
		folder_test(a_change_after_verifying_gives_no_page),
		folder_test(a_flood_hides_no_landmark),
		folder_test(huge_values_are_cut),
		folder_test(a_large_bundle_keeps_room_for_tampering),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
