#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The Inspect provider at Tier 2.  "scripts/test inspect" has what Tier 0 can show.
# shellcheck source=lib/tier2.sh
. "$(dirname "$0")/lib/tier2.sh"

test_two_services() {
	make_root root
	for program in httpd wget; do
		ln root/bin/sh "root/bin/$program"
	done
	import_root box root '{"User":"ann","WorkingDir":"/home/ann","Entrypoint":["httpd"]}'
	mkdir site
	echo served >site/page
	cat >compose.yaml <<-'EOF'
		services:
		  default:
		    image: box
		    entrypoint: []
		    mem_limit: ${SAMPLE_METADATA_MEMORY}
		    depends_on:
		      web_1: {condition: service_healthy}
		  web_1:
		    image: box
		    command: -f -p 80
		    working_dir: /srv/new
		    volumes: ["./site:/srv/new/site:ro"]
		    healthcheck:
		      test: [CMD, wget, -qO-, "http://127.0.0.1/site/page"]
		networks:
		  default: {internal: true}
	EOF
	PBOX_STATE=$T/state PYTHONPATH=$HERE/inspect/src:$HERE/inspect/tests/standin \
		/usr/bin/python3 -B "$HERE/inspect/tests/tier2.py"
	expect_eq '' "$(pbox ls)"
}

run_tests "$@"
