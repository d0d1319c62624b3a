# SPDX-License-Identifier: GPL-2.0
"""Files of roots as editors and shells save them."""

import world
from supervisor import Case


class Roots(Case):
    def test_any_encoding_and_line_end_is_trusted(self):
        pem = (world.folder / "site.pem").read_text().replace("\n", "\r\n")
        for encoding in ("utf-8-sig", "utf-16"):
            (world.folder / f"{encoding}.pem").write_bytes(pem.encode(encoding))
            proxy = self.start(roots=f"{encoding}.pem")
            self.assertEqual(proxy.curl("https://www.example.test/"), b"hello\n")
