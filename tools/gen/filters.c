// SPDX-License-Identifier: GPL-2.0
/*
 * Runs during the build, and prints the definition of seccomp_filters.  It gives libseccomp
 * the rules of seccomp_profile() as crun does, so the filters answer as crun's would.
 */
#include <err.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>

#include <openssl/evp.h>

#include "program.h"
#include "session/alloc.h"
#include "session/caps.h"
#include "session/oci.h"

#define FILTER_SIZE_MAX	(BPF_MAXINSNS * sizeof(struct sock_filter))
#define AS_TREE		2

/* A key or a word that is not known here stops the build, so that no rule is weakened. */
static void check(bool understood, const json_t *part)
{
	if (!understood)
		errx(EXIT_FAILURE, "cannot compile %s", json_dumps(part, JSON_ENCODE_ANY));
}

static uint32_t action_of(const json_t *name, int code)
{
	const char *text = json_string_value(name) ?: "";

	if (!strcmp(text, "SCMP_ACT_ALLOW"))
		return SCMP_ACT_ALLOW;
	if (!strcmp(text, "SCMP_ACT_TRAP"))
		return SCMP_ACT_TRAP;
	check(!strcmp(text, "SCMP_ACT_ERRNO") && code > 0, name);
	return SCMP_ACT_ERRNO(code);
}

static void add_architecture(scmp_filter_ctx filter, const json_t *name)
{
	const char *text = json_string_value(name) ?: "";

	if (!strcmp(text, "SCMP_ARCH_X86"))
		check(!seccomp_arch_add(filter, SCMP_ARCH_X86), name);
	else if (!strcmp(text, "SCMP_ARCH_X32"))
		check(!seccomp_arch_add(filter, SCMP_ARCH_X32), name);
	else
		check(!strcmp(text, "SCMP_ARCH_X86_64") && !seccomp_arch_exist(filter, SCMP_ARCH_X86_64),
		      name);
}

static struct scmp_arg_cmp condition_of(json_t *args)
{
	json_int_t mask, value;
	const char *op;
	int index;

	check(!json_unpack(args, "[{si,sI,sI,ss!}!]", "index", &index, "value", &mask,
			   "valueTwo", &value, "op", &op) && !strcmp(op, "SCMP_CMP_MASKED_EQ"), args);
	return (struct scmp_arg_cmp){ index, SCMP_CMP_MASKED_EQ, mask, value };
}

static void add_rule(scmp_filter_ctx filter, json_t *rule)
{
	json_t *names, *action, *args = NULL;
	struct scmp_arg_cmp condition = {};
	int code = 0;

	check(!json_unpack(rule, "{so,so,s?i,s?o!}", "names", &names, "action", &action,
			   "errnoRet", &code, "args", &args), rule);
	if (args)
		condition = condition_of(args);
	for (size_t i = 0; i < json_array_size(names); i++) {
		const json_t *name = json_array_get(names, i);
		int number = seccomp_syscall_resolve_name(json_string_value(name));

		check(number != __NR_SCMP_ERROR &&
		      !seccomp_rule_add_array(filter, action_of(action, code), number, !!args,
					      &condition), name);
	}
}

static void export(scmp_filter_ctx filter, struct program *program)
{
	__autoclose int file = memfd_create("filter", 0);
	ssize_t len = -1;

	if (file >= 0 && !seccomp_export_bpf(filter, file))
		len = pread(file, program->code, sizeof(program->code), 0);
	if (len <= 0 || len > (ssize_t)FILTER_SIZE_MAX)
		errx(EXIT_FAILURE, "libseccomp made no filter that Linux would take");
	program->count = len / sizeof(*program->code);
}

/*
 * As it loads a filter, Linux runs it for every call, so a search tree is far cheaper than a list.
 * Some releases of libseccomp build that wrongly.
 */
static void print_filter(scmp_filter_ctx filter)
{
	static unsigned char text[2 * FILTER_SIZE_MAX];
	static struct program list, tree;
	const struct program *best = &tree;

	export(filter, &list);
	seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, AS_TREE);
	export(filter, &tree);
	if (!programs_agree(&list, &tree)) {
		warnx("this libseccomp's search tree is not to be trusted; using its slower list");
		best = &list;
	}
	EVP_EncodeBlock(text, (const void *)best->code, (int)(best->count * sizeof(*best->code)));
	printf("\t\"%s\",\n", text);
}

static void compile(uint64_t caps)
{
	__autojson json_t *profile = must(seccomp_profile(caps));
	json_t *action, *architectures, *rules;
	scmp_filter_ctx filter;
	int code;

	check(!json_unpack(profile, "{so,si,so,so!}", "defaultAction", &action,
			   "defaultErrnoRet", &code, "architectures", &architectures,
			   "syscalls", &rules), profile);
	filter = must(seccomp_init(action_of(action, code)));
	for (size_t i = 0; i < json_array_size(architectures); i++)
		add_architecture(filter, json_array_get(architectures, i));
	for (size_t i = 0; i < json_array_size(rules); i++)
		add_rule(filter, json_array_get(rules, i));
	print_filter(filter);
	seccomp_release(filter);
}

int main(void)
{
	printf("#include \"session/oci.h\"\n\nconst char *const seccomp_filters[] = {\n");
	compile(0);
	compile(CAP_BIT(SYS_ADMIN));
	printf("};\n");
	return fflush(stdout) || ferror(stdout);
}
