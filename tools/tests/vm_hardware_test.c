// SPDX-License-Identifier: GPL-2.0
/* Choosing a guest's cores on made-up hosts, and the names and notes of its devices. */
#include <string.h>

#include "evidence_fixture.h"
#include "meter/sharing.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "vm/cores.h"
#include "vm/vfio.h"

#define __autotopology	__cleanup(topology_free)

/* Two packages of four cores, numbered as on Intel's servers; one thread and a core are offline. */
static const char *const server[] = {
	"0:0,8", "0:1,9", "0:2,10", "0:3", "1:4,12", "1:5,13", "1:7,15", NULL
};

static int loan_sample = -1;

static struct cpus cpus_of(const char *list)
{
	struct cpus set;

	assert_true(cpus_parse(&set, list));
	return set;
}

static void expect_cpus(const struct cpus *set, const char *list)
{
	__autofree char *text = cpus_format(set);

	assert_string_equal(text, list);
}

static void put_topology(int cpu, const char *name, const char *text)
{
	__autofree char *path = xasprintf("cpu/cpu%d/topology/%s", cpu, name);

	folder_put_text(path, text);
}

/* Each of @cores is PACKAGE:THREADS. */
static void make_host(const char *const *cores)
{
	__autofree char *list = NULL;
	struct cpus online = {};

	for (; *cores; cores++) {
		struct cpus threads = cpus_of(*cores + 2);

		cpus_add(&online, &threads);
		for_each_cpu(cpu, &threads) {
			put_topology(cpu, "physical_package_id", (char[]){ **cores, '\n', '\0' });
			put_topology(cpu, "thread_siblings_list", *cores + 2);
		}
	}
	list = cpus_format(&online);
	folder_put_text("cpu/online", list);
	folder_put_text("cgroup/cpuset.cpus.effective", list);
}

/* By @named if that is not NULL. */
static int choose(unsigned int wanted, const char *named, struct cpus *chosen, struct pb_error *err)
{
	__autotopology struct topology topology = {};
	struct cpus set = cpus_of(named ?: "");

	return topology_read(&topology, "cpu", "cgroup", err) ?:
	       named ? cores_complete(&topology, &set, chosen, err) :
		       cores_choose(&topology, wanted, chosen, err);
}

static void expect_choice(unsigned int wanted, const char *named, const char *list)
{
	struct pb_error err;
	struct cpus chosen;

	expect_ok(choose(wanted, named, &chosen, &err), &err);
	expect_cpus(&chosen, list);
}

static void expect_refusal(unsigned int wanted, const char *named, int code, const char *text)
{
	struct pb_error err;
	struct cpus chosen;

	expect_error(choose(wanted, named, &chosen, &err), &err, code, text);
}

static void lists_are_the_kernels(void **state)
{
	static const char *const bad[] = {
		",", "1,", ",1", "1-", "-1", "3-2", "1 2", "1-2-3", "0x1", "+1", "8192", "0-8192",
		"1\n2", "18446744073709551617",
	};
	struct cpus set = cpus_of("8191,7,0-2,1-3,5\n");

	expect_cpus(&set, "0-3,5,7,8191");
	set = cpus_of("\n");
	expect_cpus(&set, "");
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(cpus_parse(&set, bad[i]));
}

static void whole_cores_come_from_one_package_if_they_can(void **state)
{
	make_host(server);
	expect_choice(1, NULL, "7,15");
	expect_choice(3, NULL, "5,7,13,15");
	expect_choice(6, NULL, "4-5,7,12-13,15");
	expect_choice(7, NULL, "3-5,7,12-13,15");
	expect_choice(11, NULL, "1-5,7,9-10,12-13,15");
	expect_refusal(12, NULL, ENOSPC, "too few cores: the guest needs 12 CPUs, and 11 are free");
}

static void the_host_keeps_a_core(void **state)
{
	make_host((const char *[]){ "0:0-1", NULL });
	expect_refusal(1, NULL, ENOSPC, "too few cores");
	expect_refusal(0, "1", ENOSPC, "would leave the host none");
	make_host((const char *[]){ "0:0", "1:1", NULL });
	expect_choice(1, NULL, "1");
	expect_choice(0, "0", "0");
	folder_put_text("cpu/isolated", "1\n");
	expect_refusal(0, "0", ENOSPC, "would leave the host none");
}

static void what_others_have_is_passed_over(void **state)
{
	make_host(server);
	folder_put_text("cgroup/cpuset.cpus.effective", "0-5,8-10,12-13\n");
	expect_choice(1, NULL, "5,13");
	folder_put_text("cgroup/user.slice/cpuset.cpus", "\n");
	folder_put_text("cgroup/system.slice/cpuset.cpus", "13\n");
	expect_choice(1, NULL, "4,12");
	expect_choice(3, NULL, "2-3,10");
	folder_put_text("cgroup/system.slice/cpuset.cpus.exclusive", "4\n");
	folder_put_text("cpu/isolated", "3,10\n");
	expect_choice(1, NULL, "1,9");
	expect_refusal(3, NULL, ENOSPC, "such as system.slice, have CPUs 4,13");
	expect_refusal(0, "5", EBUSY, "the core of CPU 5,13 is another cgroup's");
}

static void named_cores_get_their_siblings(void **state)
{
	make_host(server);
	expect_choice(0, "0,3,12", "0,3-4,8,12");
	expect_refusal(0, "5-7", ENODEV, "CPU 6 is not online");
}

static void a_host_that_cannot_tell_is_refused(void **state)
{
	make_host(server);
	put_topology(3, "thread_siblings_list", "3,11\n");
	expect_refusal(1, NULL, EAGAIN, "CPUs are changing");
	make_host(server);
	folder_remove("cgroup/cpuset.cpus.effective");
	expect_refusal(1, NULL, EOPNOTSUPP, "no cpuset controller");
}

/* Cores of one to four threads, whose numbers have gaps. */
static void make_up(struct topology *topology, uint64_t *seed)
{
	unsigned int count = 1 + seeded_next(seed) % 12;

	topology->cores = must(calloc(count, sizeof(struct core)));
	for (; topology->count < count; topology->count++) {
		struct core *core = &topology->cores[topology->count];

		core->package = (int)(seeded_next(seed) % 3);
		for (int thread = (int)(seeded_next(seed) % 4); thread >= 0; thread--)
			CPU_SET(3 * topology->count + 64 * thread, core->threads.bits);
		cpus_add(&topology->general, &core->threads);
	}
}

static void guests_never_share_a_core_or_take_the_last(void **state)
{
	uint64_t seed = 7;

	for (int round = 0; round < 100; round++) {
		__autotopology struct topology topology = {};
		unsigned int wanted = 1 + seeded_next(&seed) % 5;
		struct pb_error err;
		struct cpus chosen;

		make_up(&topology, &seed);
		while (!cores_choose(&topology, wanted, &chosen, &err)) {
			assert_in_range(cpus_count(&chosen), wanted, wanted + 3);
			assert_true(cpus_within(&chosen, &topology.general));
			for (unsigned int i = 0; i < topology.count; i++)
				assert_int_equal(cpus_overlap(&topology.cores[i].threads, &chosen),
						 cpus_within(&topology.cores[i].threads, &chosen));
			cpus_remove(&topology.general, &chosen);
		}
		assert_true(cpus_within(&topology.cores[0].threads, &topology.general));
		assert_true(cpus_count(&topology.general) <
			    cpus_count(&topology.cores[0].threads) + wanted);
	}
}

static void expect_shared(bool whole, bool guest, bool shared)
{
	__autojson json_t *finding = sharing_of_partition(whole, guest);

	assert_int_equal(json_is_true(json_object_get(finding, "shared")), shared);
}

static void a_package_is_exclusive_only_if_it_is_whole(void **state)
{
	static const struct {
		const char *meter;
		int package;
	} meters[] = {
		{ "package-1", 1 }, { "package-12-die-3", 12 }, { "package-1/core", 1 },
		{ "socket-0", 0 }, { "package-1/dram", -1 }, { "package-1/uncore", -1 },
		{ "psys", -1 }, { "package-x", -1 }, { "gpu-0", -1 },
	};
	struct cpus whole = cpus_of("4-5,7,12-13,15"), part = cpus_of("4-5,7,12-13");
	__autotopology struct topology topology = {};
	struct pb_error err;

	make_host(server);
	expect_ok(topology_read(&topology, "cpu", "cgroup", &err), &err);
	assert_true(topology_covers(&topology, &whole, 1));
	assert_false(topology_covers(&topology, &part, 1));
	assert_false(topology_covers(&topology, &whole, 0));
	assert_false(topology_covers(&topology, &whole, 2));
	for (size_t i = 0; i < ARRAY_SIZE(meters); i++)
		assert_int_equal(sharing_package(meters[i].meter), meters[i].package);
	expect_shared(true, false, false);
	expect_shared(true, true, true);
	expect_shared(false, false, true);
}

static void addresses_are_spelt_as_in_sysfs(void **state)
{
	static const char *const cases[][2] = {
		{ "0000:01:00.0", "0000:01:00.0" }, { "AF:1f.7", "0000:af:1f.7" },
		{ "00000000:3B:00.0", "0000:3b:00.0" }, { "10001:80:05.0", "10001:80:05.0" },
		{ "" }, { "0" }, { "01:20.0" }, { "01:00.8" }, { "01:00.0/.." }, { "01:00.0\n" },
		{ "../01:00.0" }, { "01:00.0,x-vga=on" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *address = pci_address(cases[i][0]);

		assert_string_equal(address ?: "none", cases[i][1] ?: "none");
	}
}

static void a_loan_of_format_1_is_read(void **state)
{
	__autofree char *id = NULL;
	struct pb_error err;
	json_t *devices;

	expect_ok(loan_read(loan_sample, &devices, &id, &err), &err);
	assert_string_equal(id, "eval-0123456789abcdef");
	expect_json(devices, "{\"0000:41:00.0\":{\"driver\":\"nvidia\"},"
			     "\"0000:41:00.1\":{\"driver\":\"pci-stub\",\"override\":\"pci-stub\"},"
			     "\"0000:41:00.2\":{}}");
}

static void a_damaged_loan_is_not_acted_on(void **state)
{
	static const char *const notes[] = {
		"{\"format\":1,\"sess",
		"{\"format\":2,\"session\":\"a\",\"devices\":{}}",
		"{\"format\":1,\"session\":\"a\",\"devices\":[]}",
		"{\"format\":1,\"session\":\"a\",\"devices\":{\"..\":{}}}",
		"{\"format\":1,\"session\":\"a\",\"devices\":{\"01:00.0\":{\"driver\":\"../a\"}}}",
		"{\"format\":1,\"session\":\"a\",\"devices\":{\"01:00.0\":{\"override\":1}}}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(notes); i++) {
		__autoclose int fd = -1;
		struct pb_error err;
		json_t *devices;
		char *id;

		folder_put_text("loan", notes[i]);
		fd = open("loan", O_RDONLY);
		expect_error(loan_read(fd, &devices, &id, &err), &err, EBADMSG, "damaged");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_are_the_kernels),
		folder_test(whole_cores_come_from_one_package_if_they_can),
		folder_test(the_host_keeps_a_core),
		folder_test(what_others_have_is_passed_over),
		folder_test(named_cores_get_their_siblings),
		folder_test(a_host_that_cannot_tell_is_refused),
		cmocka_unit_test(guests_never_share_a_core_or_take_the_last),
		folder_test(a_package_is_exclusive_only_if_it_is_whole),
		cmocka_unit_test(addresses_are_spelt_as_in_sysfs),
		cmocka_unit_test(a_loan_of_format_1_is_read),
		folder_test(a_damaged_loan_is_not_acted_on),
	};

	loan_sample = open("tools/tests/samples/loan-1.json", O_RDONLY);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
