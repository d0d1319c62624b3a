// SPDX-License-Identifier: GPL-2.0
/* Memory bandwidth, from a stand-in for pcm-memory; and what perf's rows come to. */
#include <string.h>
#include <sys/stat.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "telemetry/conditions_pcm.h"
#include "telemetry/conditions_perf.h"

#define PMU	"sys/bus/event_source/devices/uncore_imc_0"

/* As version 202302 prints them for one socket with persistent memory. */
#define HEADERS \
	"echo ',,SKT0,SKT0,SKT0,SKT0,SKT0,System,System,System,System,System,System,System'\n" \
	"echo 'Date,Time,Mem Read (MB/s),Mem Write (MB/s),PMM_Read (MB/s), PMM_Write (MB/s)," \
	"Memory (MB/s),DRAMRead,DRAMWrite,PMMREAD,PMMWrite,Read,Write,Memory'\n" \
	"row() { echo \"2026-01-02,03:04:05.678,    1.00,2,3,4,5,6,7,8,9,  $1,  $2,  $3\"; }\n"

static struct loop loop;

static void pcm_freep(struct pcm **pcm)
{
	pcm_free(*pcm);
}

#define __autopcm	__cleanup(pcm_freep)

static void stand_in(const char *body)
{
	char *script __autofree = xasprintf("#!/bin/sh\necho $$ >>pids\n%s\n", body);
	char *here __autofree = getcwd(NULL, 0), *found __autofree = NULL;

	folder_put_text(PMU "/type", "13\n");
	folder_put_text("pcm-memory", script);
	assert_int_equal(chmod("pcm-memory", 0755), 0);
	assert_int_equal(setenv("PATH", here, 1), 0);
	/* The real one is never to run on the machine that tests. */
	found = find_program("pcm-memory");
	assert_non_null(found);
	assert_non_null(path_below(found, here));
}

static struct pcm *start(void)
{
	return pcm_start(&loop, ".", "shared");
}

static json_t *figure(const struct pcm *pcm, const char *key)
{
	json_t *fields __autojson = pcm_describe(pcm);

	return json_incref(json_object_get(fields, key));
}

static bool has_samples(const struct pcm *pcm, int count)
{
	json_t *samples __autojson = figure(pcm, "samples");

	return json_integer_value(samples) >= count;
}

static void await_samples(const struct pcm *pcm, int count)
{
	while (!has_samples(pcm, count))
		loop_wait(&loop, FOREVER);
}

static void await_exit(void)
{
	while (!LIST_EMPTY(&loop.children))
		loop_wait(&loop, FOREVER);
}

static int launches(void)
{
	char *pids __autofree = folder_get("pids", NULL);
	int count = 0;

	for (const char *at = pids; (at = strchr(at, '\n')); at++)
		count++;
	return count;
}

static void rows_give_the_systems_rates(void **state)
{
	struct pcm *pcm __autopcm = NULL;
	char *called __autofree = NULL, *pid __autofree = NULL;

	stand_in("echo $PCM_USE_UNCORE_PERF $PCM_NO_RDT $PCM_KEEP_NMI_WATCHDOG $* >called\n"
		 "echo 'Disabling RDT usage because PCM_NO_RDT=1 environment variable is set.'\n"
		 "echo 1,2,3,4\n" HEADERS
		 "row 1000.50 200.00 1200.50\n"
		 "row nan 1 1; row -1 1 0; row inf 1 1; row 1e30 1 1; row '' 1 1; row 1x 1 1\n"
		 "echo 1,2,3,4; printf %9000s; row 1 1 2\n"
		 "row 3000.50 0.00 3000.50; exec sleep 1000");
	pcm = start();
	await_samples(pcm, 2);
	pcm_stop(pcm);
	expect_json(pcm_describe(pcm),
		    "{\"interval_usec\":1000000,\"peak_bytes_per_second\":3000500000,"
		    "\"read_bytes_per_second\":2000500000,\"samples\":2,\"shared\":true,"
		    "\"source\":\"pcm-memory\",\"written_bytes_per_second\":100000000}");
	called = folder_get("called", NULL);
	assert_string_equal(called, "1 1 1 1 -csv -nc -f\n");
	pid = folder_get("pids", NULL);
	assert_int_equal(kill(atoi(pid), 0), -1);
}

static void sessions_share_one_program_and_hand_it_on(void **state)
{
	struct pcm *first __autopcm = NULL, *second __autopcm = NULL, *late __autopcm = NULL;

	stand_in(HEADERS "n=$(wc -l <pids); row $n 0 $n; exec sleep 1000");
	first = start();
	second = start();
	await_samples(first, 1);
	late = start();
	pcm_poll(second);
	assert_int_equal(launches(), 1);
	expect_json(figure(second, "read_bytes_per_second"), "1000000");
	expect_json(figure(late, "unavailable"), "\"pcm-memory gave no sample in time\"");

	pcm_stop(first);
	pcm_poll(second);
	pcm_poll(late);
	await_samples(second, 2);
	pcm_stop(late);
	assert_int_equal(launches(), 2);
	expect_json(figure(first, "read_bytes_per_second"), "1000000");
	expect_json(figure(second, "read_bytes_per_second"), "1500000");
	expect_json(figure(late, "read_bytes_per_second"), "2000000");
}

static void a_failure_is_told_in_its_words_and_not_retried(void **state)
{
	struct pcm *pcm __autopcm = NULL;

	stand_in("printf '%s\\n' Banner 'Unsupported processor model (1).' 'Use pcm' '' "
		 "'Cleaning up' ' Zeroed uncore PMU registers' >&2; exit 1");
	pcm = start();
	await_exit();
	pcm_poll(pcm);
	await_exit();
	assert_int_equal(launches(), 1);
	expect_json(figure(pcm, "unavailable"),
		    "\"pcm-memory exited with 1; Unsupported processor model (1).; Use pcm\"");
}

static void an_early_end_is_stated_beside_the_samples(void **state)
{
	struct pcm *pcm __autopcm = NULL;

	stand_in(HEADERS "row 1 1 2; kill -9 $$");
	pcm = start();
	await_exit();
	expect_json(figure(pcm, "samples"), "1");
	expect_json(figure(pcm, "error"), "\"pcm-memory was killed by signal 9\"");
}

static void expect_refusal(const char *reason)
{
	struct pcm *pcm __autopcm = start();
	json_t *given __autojson = figure(pcm, "unavailable");

	assert_false(pcm_active(pcm));
	assert_true(LIST_EMPTY(&loop.children));
	assert_non_null(strstr(json_string_value(given), reason));
}

static void it_is_not_run_where_that_is_unsafe(void **state)
{
	stand_in("exit 1");
	folder_put_text("shared/pcm.1", "");
	assert_int_equal(chmod("shared", 0777), 0);
	expect_refusal("open to other users");
	folder_remove(PMU);
	expect_refusal("uncore_imc_0");
}

static void lists_of_cpus_have_gaps(void **state)
{
	static const int cpus[] = { 1, 2, 3, 8, 130, 131, -1 };
	int cpu = -1;

	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++) {
		cpu = cpu_list_next("1-3,8,130-131\n", cpu);
		assert_int_equal(cpu, cpus[i]);
	}
	assert_int_equal(cpu_list_next("\n", -1), -1);
	assert_int_equal(cpu_list_next("0-99999999999", -1), -1);
}

static void a_count_is_whole_or_unavailable(void **state)
{
	const struct counter_row rows[] = {
		{},
		{ .turns = 1, .counts = { 1ULL << 53, 5, 7, 0, 1500 } },
		{ .turns = 9, .counts = { 1, 6, 7, 0, 2500 }, .missed[2] = 1 },
	};

	expect_json(perf_describe_counter(rows, 3, 0, 0), "\"9007199254740993\"");
	expect_json(perf_describe_counter(rows, 3, 1, 0), "11");
	expect_json(perf_describe_counter(rows, 3, 2, 0),
		    "{\"unavailable\":\"other events took its place in the PMU\"}");
	expect_json(perf_describe_counter(rows, 3, 3, ENOENT),
		    "{\"unavailable\":\"the host's PMU does not count it\"}");
	expect_json(perf_describe_counter(rows, 3, 3, EACCES),
		    "{\"unavailable\":\"cannot open the counter: Permission denied\"}");
	expect_json(perf_describe_counter(rows, 3, 4, 0), "4");
	expect_json(perf_describe_counter(rows, 1, 1, 0),
		    "{\"unavailable\":\"the sandbox was never seen on a CPU\"}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(rows_give_the_systems_rates),
		folder_test(sessions_share_one_program_and_hand_it_on),
		folder_test(a_failure_is_told_in_its_words_and_not_retried),
		folder_test(an_early_end_is_stated_beside_the_samples),
		folder_test(it_is_not_run_where_that_is_unsafe),
		cmocka_unit_test(lists_of_cpus_have_gaps),
		cmocka_unit_test(a_count_is_whole_or_unavailable),
	};
	struct pb_error err;
	int failed;

	if (loop_init(&loop, &err))
		return 1;
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	loop_free(&loop);
	return failed;
}
