// SPDX-License-Identifier: GPL-2.0
/*
 * Stands in for Wasmtime, and runs nothing.  It takes those options of "wasmtime run" that pbox
 * has a use for, by the rules of Wasmtime's own parser, and prints what they would grant.
 */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void take_dir(char *text)
{
	char *guest = strstr(text, "::");

	if (guest) {
		*guest = '\0';
		guest += 2;
	}
	if (open(text, O_RDONLY | O_DIRECTORY) < 0)
		err(1, "%s", text);
	printf("dir %s as %s\n", text, guest ?: text);
}

/* KEY[=VAL[,..]], of which each is a boolean here. */
static void take_group(char *text, const char *known)
{
	for (char *key; (key = strsep(&text, ","));) {
		char *value = key;

		strsep(&value, "=");
		if (!strstr(known, key) || (value && strcmp(value, "y") && strcmp(value, "n")))
			errx(2, "unknown option %s", key);
		printf("%s %s\n", key, value ?: "y");
	}
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "codegen", required_argument, NULL, 'C' },
		{ "wasi", required_argument, NULL, 'S' },
		{ "dir", required_argument, NULL, 'd' },
		{ "env", required_argument, NULL, 'e' },
		{}
	};

	if (argc == 2 && !strcmp(argv[1], "--version"))
		return puts(strstr(argv[0], "/old/") ? "wasmtime-cli 13.0.0" :
						       "wasmtime 43.0.1 (stand-in)") < 0;
	if (argc < 2 || strcmp(argv[1], "run"))
		errx(2, "unknown subcommand");
	if (getenv("WASMTIME_WASI_INHERIT_NETWORK"))
		puts("inherit-network y");
	optind = 2;
	for (int option; (option = getopt_long(argc, argv, "+C:S:", options, NULL)) != -1;) {
		if (option == 'C')
			take_group(optarg, "cache");
		else if (option == 'S')
			take_group(optarg, "inherit-network allow-ip-name-lookup");
		else if (option == 'd')
			take_dir(optarg);
		else if (option == 'e')
			printf("env %s\n", optarg);
		else
			return 2;
	}
	if (optind == argc || access(argv[optind], R_OK))
		errx(1, "failed to open wasm module");
	printf("module %s\n", argv[optind]);
	while (++optind < argc)
		printf("argument %s\n", argv[optind]);
	printf("own folder %s\n", access(argv[0], W_OK) ? "read-only" : "writable");
	return 0;
}
