#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Real clients, with no options, against real servers through the proxy.  PBOX_SLOW=1 adds
# those that emulation makes slow.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"
# shellcheck source=lib/record.sh
. "$(dirname "$0")/lib/record.sh"

SITE=https://www.example.test

# open_session OPTION...: "s", which may reach the site, and has ./work as /work.
open_session() {
	mkdir -p work
	create s --net record --allow '*.example.test' --upstream-ca site.pem --hold-timeout 0 \
		--share work:/work --cwd /work "$@"
}

# refuses REGEX COMMAND...: outside, it says so of the site's certificate, which nobody vouches for.
refuses() {
	local status=0

	env -i -C work PATH=/usr/bin HOME="$T" "${@:2}" >refusal 2>&1 || status=$?
	[ "$status" != 0 ] || fail "line ${BASH_LINENO[0]}: $2 accepts any certificate"
	expect_match "$1" "$(<refusal)"
}

# fetches NAME COMMAND...: inside, it gets the URL that is added to its words.
fetches() {
	expect_status 0 pbox exec s -- "${@:2}" "$SITE/echo/$1"
	expect_match "^GET /echo/$1 " "$(<stdout)"
}

# close_session REQUEST...: the evidence has each, as "METHOD PATH STATUS", and no misfortune.
close_session() {
	local request

	pbox stop s >/dev/null
	expect_sealed s
	jq -rs 'map(select(.request)) | group_by(.request)[] | add |
		"\(.method) \(.url) \(.status) \(.outcome)"' state/evidence/s-*/events.jsonl >requests
	for request; do
		grep -qxF "${request/ / $SITE} complete" requests || fail "no $request in: $(<requests)"
	done
	expect_eq '' "$(events s 'select(.type | IN("hold", "refusal", "tampering"))')"
}

# Git's own server, with the repository /git/repo.
start_git_site() {
	git init -q -b main origin
	echo first >origin/file
	git -C origin add file
	git -C origin -c user.name=A -c user.email=a@example.test commit -qm First
	git clone -q --bare -c http.receivepack=true origin git/repo
	fcgiwrap -s "unix:$T/cgi" &
	defer end_job $!
	start_site_with "location /git/ {
		include /etc/nginx/fastcgi_params;
		fastcgi_param SCRIPT_FILENAME /usr/lib/git-core/git-http-backend;
		fastcgi_param GIT_HTTP_EXPORT_ALL 1;
		fastcgi_param GIT_PROJECT_ROOT $T;
		fastcgi_param PATH_INFO \$uri;
		fastcgi_pass unix:$T/cgi;
	}"
	wait_for test -S cgi
}

# Beyond 1 MiB, git sends a pack in chunks.
check_push() {
	inside 0 "cd repo && head -c $1 /dev/urandom >new && git add new &&
		git -c user.name=B -c user.email=b@example.test commit -qm Second &&
		git push -q && git rev-parse HEAD"
	expect_eq "$(<stdout)" "$(git -C git/repo rev-parse main)"
}

test_curl_git_and_go_at_tier_1() {
	local before

	start_git_site
	before=$(cksum /etc/ssl/certs/ca-certificates.crt)
	install -D "$HERE/fetch_go" work/fetch_go
	open_session
	refuses 'certificate problem' curl -sS $SITE
	refuses 'certificate verification failed' git ls-remote $SITE/git/repo
	refuses 'unknown authority' ./fetch_go $SITE

	fetches curl env -i curl -sS
	fetches go env -i ./fetch_go
	inside 0 "env -i git clone -q $SITE/git/repo && cat repo/file"
	expect_eq first "$(<stdout)"
	check_push 100

	inside 0 'env; cat /etc/sudoers /etc/xdg/pip/pip.conf; echo "$NODE_EXTRA_CA_CERTS"
		openssl x509 -noout -subject -issuer -in "$NODE_EXTRA_CA_CERTS"'
	! grep -iE 'pbox|sandbox|eval|proxy' stdout || fail "the sandbox is told what it is"
	close_session 'GET /echo/curl 200' 'GET /echo/go 200' \
		'POST /git/repo/git-upload-pack 200' 'POST /git/repo/git-receive-pack 200'
	expect_eq '' "$(pbox diff s | grep -v ' /work/repo')"
	expect_eq "$before" "$(cksum /etc/ssl/certs/ca-certificates.crt)"
}

test_an_image_with_no_store() {
	start_site
	make_root root
	import_root box root '{"User":"ann"}'
	install -D "$HERE/fetch_go" work/fetch_go
	open_session --image box
	fetches go sh -c 'env -i ./fetch_go "$0"'
	close_session 'GET /echo/go 200'
	expect_eq '' "$(pbox diff s)"
}

PYTHON='import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())'
NODE='require("https").get(process.argv[1], answer => answer.pipe(process.stdout))'

test_python_and_node() {
	start_site
	open_session
	refuses CERTIFICATE_VERIFY_FAILED python3 -c "$PYTHON" $SITE
	refuses 'self.signed' node -e "$NODE" $SITE
	fetches python env -i python3 -c "$PYTHON"
	fetches node node -e "$NODE"
	close_session 'GET /echo/python 200' 'GET /echo/node 200'
}

make_wheel() {
	mkdir -p wheel/hello-1.dist-info www/simple/hello
	echo 'print("from the index")' >wheel/hello.py
	printf '%s\n' 'Metadata-Version: 2.1' 'Name: hello' 'Version: 1' >wheel/hello-1.dist-info/METADATA
	printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' >wheel/hello-1.dist-info/WHEEL
	touch wheel/hello-1.dist-info/RECORD
	env -C wheel /usr/bin/python3 -m zipfile -c ../www/hello-1-py3-none-any.whl hello.py hello-1.dist-info
	echo '<!DOCTYPE html><a href="/hello-1-py3-none-any.whl">hello-1-py3-none-any.whl</a>' \
		>www/simple/hello/index.html
}

make_deb() {
	mkdir -p deb/DEBIAN deb/usr/share/greeting www/apt
	echo 'from the archive' >deb/usr/share/greeting/text
	printf '%s\n' 'Package: greeting' 'Version: 1' 'Architecture: all' \
		'Maintainer: A <a@example.test>' 'Description: a greeting' >deb/DEBIAN/control
	dpkg-deb -Zgzip -b deb www/apt/greeting.deb >/dev/null
	(cd www/apt && dpkg-scanpackages . >Packages)
}

if [ "${PBOX_SLOW:-}" ]; then
	test_a_large_push() {
		start_git_site
		open_session
		inside 0 "git clone -q $SITE/git/repo"
		check_push 3M
		close_session 'POST /git/repo/git-receive-pack 200'
	}

	test_pip_and_its_libraries() {
		local install=(python3 -m pip install --disable-pip-version-check --retries 0
			--index-url "$SITE/simple" --target site hello)
		local library

		start_site
		make_wheel
		open_session
		refuses CERTIFICATE_VERIFY_FAILED "${install[@]}"
		expect_status 0 pbox exec s -- env -i "${install[@]}"
		inside 0 'python3 site/hello.py'
		expect_eq 'from the index' "$(<stdout)"
		for library in requests httpx; do
			set -- python3 -c "import sys, $library; print($library.get(sys.argv[1]).text)"
			refuses CERTIFICATE_VERIFY_FAILED "$@" $SITE
			fetches $library "$@"
		done
		close_session 'GET /simple/hello/ 200' 'GET /hello-1-py3-none-any.whl 200' \
			'GET /echo/requests 200' 'GET /echo/httpx 200'
	}

	test_apt() {
		start_site
		make_deb
		open_session
		refuses 'NOT trusted' /usr/lib/apt/apt-helper download-file $SITE/ "$T/page"
		inside 0 "rm -f /etc/apt/sources.list.d/*
			echo 'deb [trusted=yes] $SITE/apt ./' >/etc/apt/sources.list
			apt-get update --error-on=any && apt-get install -y greeting &&
			cat /usr/share/greeting/text"
		expect_match 'from the archive$' "$(<stdout)"
		close_session 'GET /apt/./Packages 200' 'GET /apt/./greeting.deb 200'
	}

	test_java() {
		start_site
		mkdir work
		cat >work/Fetch.java <<-'EOF'
			import java.net.URI;
			import java.net.http.*;

			class Fetch {
				public static void main(String[] words) throws Exception {
					System.out.print(HttpClient.newHttpClient().send(
						HttpRequest.newBuilder(URI.create(words[0])).build(),
						HttpResponse.BodyHandlers.ofString()).body());
				}
			}
		EOF
		open_session
		refuses 'PKIX path building failed' java Fetch.java $SITE
		fetches java env -i java Fetch.java
		close_session 'GET /echo/java 200'
	}

	test_after_sudo_and_a_new_bundle() {
		start_site
		open_session
		fetches sudo sudo -u nobody node -e "$NODE"
		inside 0 'update-ca-certificates --fresh --hooksdir /nonexistent'
		fetches curl env -i curl -sS
		close_session 'GET /echo/sudo 200' 'GET /echo/curl 200'
	}
fi

run_tests "$@"
