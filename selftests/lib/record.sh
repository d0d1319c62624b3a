# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of --net record: servers outside, with names that only the host knows.

# shellcheck source=tier2.sh
. "$(dirname "${BASH_SOURCE[0]}")/tier2.sh"

# name_hosts LINE...: they are the host's /etc/hosts until the test ends.
name_hosts() {
	printf '%s\n' '127.0.0.1 localhost' "$@" >"$T/hosts"
	mount --bind "$T/hosts" /etc/hosts
	defer umount /etc/hosts
}

# Makes $T/site.pem, which is its own root, for *.example.test; and its key, $T/site.key.
make_certificate() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30 \
		-subj /CN=example.test -addext 'subjectAltName=DNS:*.example.test,IP:192.0.2.2' \
		-keyout "$T/site.key" -out "$T/site.pem" 2>/dev/null
}

# start_site_with DIRECTIVES: nginx outside, on ports 80 and 443 of {www,api,other}.example.test.
# It serves $T/www, and /echo answers with the request.  Its log is $T/access.log.
start_site_with() {
	make_outside
	name_hosts '192.0.2.2 www.example.test api.example.test other.example.test'
	make_certificate
	mkdir -p "$T/www"
	echo hello >"$T/www/index.html"
	cat >"$T/nginx.conf" <<-EOF
		load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
		daemon off; master_process off; user root; pid $T/nginx.pid; error_log $T/error.log;
		events {}
		http {
			log_format plain '\$host \$request \$status \$http_authorization';
			access_log $T/access.log plain;
			client_body_temp_path $T/bodies;
			client_max_body_size 0;
			server {
				listen [::]:80 ipv6only=off;
				listen [::]:443 ipv6only=off ssl http2;
				ssl_certificate $T/site.pem;
				ssl_certificate_key $T/site.key;
				root $T/www;
				location /echo {
					echo "\$request_method \$request_uri \$http_authorization";
					echo_read_request_body;
					echo_request_body;
				}
				$1
			}
		}
	EOF
	ip netns exec outside nginx -e "$T/error.log" -c "$T/nginx.conf" &
	site=$!
	defer end_job "$site"
	wait_for test -s "$T/nginx.pid"
}

start_site() {
	start_site_with ''
}

# find_hold NAME: sets hold to the id of that sandbox's oldest.
# shellcheck disable=SC2034
find_hold() {
	[[ $(pbctl list --json "$1" 2>/dev/null) =~ \"id\":([0-9]+) ]] && hold=${BASH_REMATCH[1]}
}
