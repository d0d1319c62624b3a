// SPDX-License-Identifier: GPL-2.0
/* The session's CA in the files of each kind of system, seen through a real overlay. */
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "image_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/mask.h"
#include "session/plan_view.h"
#include "session/trust.h"
#include "trust_sample.h"

#define WORDS(...)	((const char *const[]){ __VA_ARGS__, NULL })
#define DEBIAN_BUNDLE	"/etc/ssl/certs/ca-certificates.crt"
#define RED_HAT_BUNDLE	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
#define ANCHOR		"/usr/local/share/ca-certificates/ca-" SAMPLE_HASH ".crt"
#define EXTENDED	"old\n" SAMPLE_CA
#define JKS_MAGIC	"\xfe\xed\xfe\xed"

static struct layout layout;
static struct exec_config defaults;

/* Each word is a file that says "old", or PATH>TARGET, or PATH/ for a folder. */
static void fill(const char *const *words)
{
	for (; *words; words++) {
		__autofree char *path = xasprintf("image%s%s", *words,
						  strrchr(*words, '/')[1] ? "" : "file");
		char *target = strchr(path, '>');

		if (target)
			*target++ = '\0';
		folder_put_text(path, "old");
		if (target)
			assert_int_equal(unlink(path) ?: symlink(target, path), 0);
	}
}

static void reset(void)
{
	layout_free(&layout);
	layout_init(&layout);
	exec_config_free(&defaults);
	defaults = (struct exec_config){};
	umount2("root", MNT_DETACH);
	assert_int_equal(remove_tree(AT_FDCWD, "image") ?: mkdir("image", 0755), 0);
}

static void mount_root(const struct layer *layer, const struct ids *ids)
{
	__autoclose int image = open("image", FOLDER_FLAGS), mask = -1;
	struct pb_error err;

	umount2("root", MNT_DETACH);
	assert_int_equal(remove_tree(AT_FDCWD, "mask"), 0);
	mask = mask_make(layer, AT_FDCWD, "mask", image, ids, &err);
	expect_ok(MIN(mask, 0), &err);
	assert_int_equal(mount("overlay", "root", "overlay", 0, "lowerdir=mask:image"), 0);
}

/* Shows "image" with its masks at "root".  Those are stored and loaded on the way. */
static void apply(void)
{
	__autoclose int image = open("image", FOLDER_FLAGS);
	struct plan plan = { .layout = &layout, .image = image };
	struct pb_error err;

	plan_image(&plan, NULL, "");
	expect_ok(plan_trust(&plan, "words\n" SAMPLE_CA "more", &defaults, &err), &err);
	expect_ok(layout_save(&layout, AT_FDCWD, &err), &err);
	layout_free(&layout);
	expect_ok(layout_load(&layout, AT_FDCWD, &err), &err);
	mount_root(layout.layers, &(struct ids)IDS_INIT);
}

static char *read_inside(const char *path)
{
	__autoclose int root = open("root", FOLDER_FLAGS);
	__autoclose int file = open_in_root(root, path, O_RDONLY);

	return file < 0 ? xstrdup("nothing") : read_all(file, 2 * MASK_BASE_MAX, NULL);
}

static void expect_files(const char *wanted, const char *const *paths)
{
	for (; *paths; paths++) {
		__autofree char *text = read_inside(*paths);

		if (strcmp(text, wanted) != 0)
			fail_msg("%s has %.200s", *paths, text);
	}
}

static void expect_variables(const char *const *wanted)
{
	unsigned int i = 0;

	for (; i < defaults.nr_env && wanted[i]; i++)
		assert_string_equal(defaults.env[i], wanted[i]);
	assert_true(i == defaults.nr_env && !wanted[i]);
}

static void debian(void **state)
{
	reset();
	fill(WORDS(DEBIAN_BUNDLE, "/usr/lib/ssl/cert.pem>" DEBIAN_BUNDLE, "/etc/environment",
		   "/etc/ssl/certs/" SAMPLE_HASH ".0", "/etc/sudoers"));
	apply();
	expect_files(EXTENDED, WORDS(DEBIAN_BUNDLE, "/usr/lib/ssl/cert.pem"));
	expect_files(SAMPLE_CA, WORDS(ANCHOR, "/etc/ssl/certs/" SAMPLE_HASH ".1"));
	expect_files("old", WORDS("/etc/ssl/certs/" SAMPLE_HASH ".0"));
	expect_files("nothing", WORDS("/etc/pki", "/etc/ssl/cert.pem"));
	expect_files("[global]\ncert = " DEBIAN_BUNDLE "\n", WORDS("/etc/xdg/pip/pip.conf"));
	expect_variables(WORDS("NODE_EXTRA_CA_CERTS=" ANCHOR, "SSL_CERT_FILE=" DEBIAN_BUNDLE,
			       "REQUESTS_CA_BUNDLE=" DEBIAN_BUNDLE));
	expect_files("old\nNODE_EXTRA_CA_CERTS=" ANCHOR "\nSSL_CERT_FILE=" DEBIAN_BUNDLE
		     "\nREQUESTS_CA_BUNDLE=" DEBIAN_BUNDLE "\n", WORDS("/etc/environment"));
	expect_files("old\nDefaults env_keep += \"NODE_EXTRA_CA_CERTS\"\n"
		     "Defaults env_keep += \"SSL_CERT_FILE\"\n"
		     "Defaults env_keep += \"REQUESTS_CA_BUNDLE\"\n", WORDS("/etc/sudoers"));
}

static void alpine(void **state)
{
	reset();
	fill(WORDS(DEBIAN_BUNDLE, "/etc/ssl/cert.pem>certs/ca-certificates.crt"));
	apply();
	expect_files(EXTENDED, WORDS(DEBIAN_BUNDLE, "/etc/ssl/cert.pem"));
	expect_files("nothing", WORDS("/etc/sudoers", "/etc/environment"));
}

static void red_hat(void **state)
{
	reset();
	fill(WORDS(RED_HAT_BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt>" RED_HAT_BUNDLE,
		   "/etc/pki/tls/cert.pem>" RED_HAT_BUNDLE, "/etc/ssl/certs>../pki/tls/certs"));
	apply();
	expect_files(EXTENDED, WORDS("/etc/ssl/certs/ca-bundle.crt", "/etc/pki/tls/cert.pem"));
	expect_files(SAMPLE_CA, WORDS("/etc/pki/ca-trust/source/anchors/ca-" SAMPLE_HASH ".crt",
				      "/etc/pki/tls/certs/" SAMPLE_HASH ".0"));
	/* Go would read that one in the place of the system's. */
	expect_files("nothing", WORDS(DEBIAN_BUNDLE));
	assert_string_equal(defaults.env[1], "SSL_CERT_FILE=/etc/pki/tls/certs/ca-bundle.crt");
}

static void no_store_at_all(void **state)
{
	reset();
	apply();
	expect_files(SAMPLE_CA, WORDS(DEBIAN_BUNDLE, "/etc/ssl/cert.pem", ANCHOR,
				      "/etc/ssl/certs/" SAMPLE_HASH ".0"));
	expect_files(SANDBOX_HOSTS, WORDS("/etc/hosts"));
	expect_files("nothing", WORDS("/etc/pki"));

	reset();
	fill(WORDS("/etc/pki/", "/usr/lib/ssl/cert.pem>" DEBIAN_BUNDLE));
	apply();
	expect_files(SAMPLE_CA, WORDS("/etc/pki/tls/certs/ca-bundle.crt", "/usr/lib/ssl/cert.pem"));
}

static void stores_of_java_and_python(void **state)
{
	const char *const *keystores = WORDS("/etc/ssl/certs/java/cacerts",
		"/opt/java/openjdk/lib/security/jssecacerts", "/jdk/jre/lib/security/cacerts",
		"/usr/lib/jvm/a/lib/security/cacerts");
	const char *const *bundles = WORDS("/usr/lib/python3/dist-packages/certifi/cacert.pem",
		"/usr/local/lib/python3.13/site-packages/certifi/cacert.pem",
		"/opt/conda/envs/a/ssl/cacert.pem",
		"/v*nv/lib/python3.9/site-packages/certifi/cacert.pem");

	reset();
	fill(keystores);
	fill(bundles);
	fill(WORDS("/v*nv/bin/", "/usr/lib/jvm/b/lib/security/cacerts>/etc/ssl/certs/java/cacerts",
		   "/etc/xdg/pip/pip.conf"));
	env_put(&defaults.env, &defaults.nr_env, "PATH=:.:/v*nv/bin:/missing/bin");
	env_put(&defaults.env, &defaults.nr_env, "JAVA_HOME=/jdk");
	apply();
	expect_files(EXTENDED, bundles);
	/* As a string, a store ends after its magic number. */
	expect_files(JKS_MAGIC, keystores);
	assert_null(layout_find_mask(&layout, "/usr/lib/jvm/b/lib/security/cacerts"));
	expect_files("old", WORDS("/etc/xdg/pip/pip.conf"));
	expect_files("[global]\ncert = " DEBIAN_BUNDLE "\n", WORDS("/etc/pip.conf"));
}

static void variables_of_an_image(void **state)
{
	const char *const *given = WORDS("NODE_EXTRA_CA_CERTS=/own.pem", "PIP_CERT=/own.pem",
					 "SSL_CERT_FILE=/missing", "CURL_CA_BUNDLE=/etc/hosts");

	reset();
	fill(WORDS("/own.pem"));
	for (; *given; given++)
		env_put(&defaults.env, &defaults.nr_env, *given);
	apply();
	expect_files(EXTENDED, WORDS("/own.pem"));
	expect_files(SANDBOX_HOSTS, WORDS("/etc/hosts"));
	expect_variables(WORDS("NODE_EXTRA_CA_CERTS=/own.pem", "PIP_CERT=/own.pem",
			       "SSL_CERT_FILE=" DEBIAN_BUNDLE, "CURL_CA_BUNDLE=" DEBIAN_BUNDLE,
			       "REQUESTS_CA_BUNDLE=" DEBIAN_BUNDLE));
}

static void a_store_keeps_its_attributes_and_stays_out_of_the_layout(void **state)
{
	const struct timespec times[] = { { .tv_sec = 7 }, { .tv_sec = 8 } };
	const char *bundle = "image" DEBIAN_BUNDLE;
	struct stat st;

	reset();
	fill(WORDS(DEBIAN_BUNDLE));
	assert_int_equal(truncate(bundle, MASK_BASE_MAX) ?: chown(bundle, 5, 6) ?:
			 chmod(bundle, 04750) ?: utimensat(AT_FDCWD, bundle, times, 0), 0);
	apply();
	mount_root(layout.layers, &(struct ids){ .first = IDS_LOWEST });
	assert_int_equal(stat("root" DEBIAN_BUNDLE, &st), 0);
	assert_int_equal(st.st_size, MASK_BASE_MAX + strlen("\n" SAMPLE_CA));
	assert_int_equal(st.st_mode, S_IFREG | 0750);
	assert_true(st.st_uid == IDS_LOWEST + 5 && st.st_gid == IDS_LOWEST + 6);
	assert_int_equal(st.st_mtime, 8);
	assert_int_equal(stat(LAYOUT_FILE, &st), 0);
	assert_in_range(st.st_size, 1, 4096);

	/* The host may change before a comparison. */
	assert_int_equal(unlink(bundle) ?: mkfifo(bundle, 0600), 0);
	mount_root(layout.layers, &(struct ids)IDS_INIT);
	expect_files(SAMPLE_CA, WORDS(DEBIAN_BUNDLE));
}

static void an_image_cannot_lead_out_or_stall(void **state)
{
	__autofree char *here = realpath(".", NULL), *host = path_join(here, "host");
	const char *const *targets = WORDS(host, "../../../../host", "ca-certificates.crt", "/fifo",
		"/large", "/dev/null", "/proc/self/environ", "/etc/hosts", "/etc/hosts/a", "/etc",
		"/", "/a/../large");

	folder_put_text("host", "the host's");
	for (size_t i = 0; targets[i]; i++) {
		__autofree char *link = xasprintf("%s>%s", DEBIAN_BUNDLE, targets[i]);
		__autofree char *after = NULL;

		reset();
		fill(WORDS(link, "/large"));
		assert_int_equal(mkfifo("image/fifo", 0600), 0);
		assert_int_equal(truncate("image/large", MASK_BASE_MAX + 1), 0);
		apply();
		for (size_t j = 0; j < layout.layers->nr_masks; j++)
			assert_int_not_equal(layout.layers->masks[j].kind, MASK_APPENDED);
		expect_files(SAMPLE_CA, WORDS(strchr(defaults.env[1], '/')));
		expect_files(SANDBOX_HOSTS, WORDS("/etc/hosts"));
		assert_int_equal(folder_entries("root/dev") + folder_entries("root/proc"), 0);
		after = folder_get("host", NULL);
		assert_string_equal(after, "the host's");
	}
}

static void the_work_has_limits(void **state)
{
	__autoclose int image = -1;
	struct plan plan = { .layout = &layout };
	struct view view = { .plan = &plan, .steps = VIEW_STEPS_MAX - 1 };
	unsigned int stores = 0;

	reset();
	fill(WORDS(DEBIAN_BUNDLE));
	for (int i = 0; i < TRUST_STORES_MAX; i++) {
		__autofree char *path = xasprintf("/opt/%d/ssl/cacert.pem", i);

		fill(WORDS(path));
	}
	apply();
	for (size_t i = 0; i < layout.layers->nr_masks; i++)
		stores += layout.layers->masks[i].kind == MASK_APPENDED;
	assert_int_equal(stores, TRUST_STORES_MAX);
	expect_files(EXTENDED, WORDS(DEBIAN_BUNDLE));

	image = open("image", FOLDER_FLAGS);
	plan.image = image;
	for (int i = 0; i < 2; i++) {
		__autoplace struct place place = view_find(&view, "/", "/opt");

		assert_int_equal(place.kind, i ? PLACE_BARRED : PLACE_FOLDER);
	}
}

static void what_the_host_hides_stays_hidden(void **state)
{
	struct plan plan = { .layout = &layout, .image = -1 };
	__autofree char *etc = NULL;
	struct pb_error err;

	reset();
	fill(WORDS("/etc/private/key", DEBIAN_BUNDLE ">/etc/private/key", "/etc/ssl/cert.pem"));
	etc = realpath("image/etc", NULL);
	layout_add(&layout, LAYER_OVERLAY, "/etc", etc);
	layout_mask(&layout, MASK_HIDDEN, "/etc/private", 0, NULL);
	layout_mask(&layout, MASK_FILE, "/etc/sudoers", 0440, "own\n");
	expect_ok(plan_trust(&plan, SAMPLE_CA, &defaults, &err), &err);
	assert_null(layout_find_mask(&layout, "/etc/private/key"));
	assert_int_equal(layout_find_mask(&layout, "/etc/ssl/cert.pem")->kind, MASK_APPENDED);
	assert_string_equal(defaults.env[1], "SSL_CERT_FILE=/etc/ssl/cert.pem");
	assert_int_equal(layout_find_mask(&layout, "/etc/sudoers")->mode, 0440);
	assert_memory_equal(layout_find_mask(&layout, "/etc/sudoers")->text, "own\nDefaults", 12);

	expect_error(plan_trust(&plan, "text", &defaults, &err), &err, EBADMSG, "no certificate");
}

static int leave(void **state)
{
	layout_free(&layout);
	exec_config_free(&defaults);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(debian),
		store_test(alpine),
		store_test(red_hat),
		store_test(no_store_at_all),
		store_test(stores_of_java_and_python),
		store_test(variables_of_an_image),
		store_test(a_store_keeps_its_attributes_and_stays_out_of_the_layout),
		store_test(an_image_cannot_lead_out_or_stall),
		store_test(the_work_has_limits),
		store_test(what_the_host_hides_stays_hidden),
	};

	return cmocka_run_group_tests(tests, NULL, leave);
}
