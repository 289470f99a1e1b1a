"""nginx on loopback, as the HTTPS proxy that stands before a study."""

import shutil
from contextlib import contextmanager

import trustme

from tests.support.data import require
from tests.support.servers import Process, is_listening, wait_for

_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate server.pem; ssl_certificate_key server.pem;
        location {prefix}/ {{ proxy_pass {target}; }}
        location / {{ return 404; }}
    }}
}}
"""


@contextmanager
def https_proxy(folder, port, prefix, target):
    """A `target` that ends in a slash gets paths without the prefix."""
    require(program := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin"), "nginx")
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "nginx.conf").write_text(_CONFIGURATION.format(port=port, prefix=prefix, target=target))
    with Process(folder, [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        wait_for(lambda: is_listening(port) or not proxy.is_running)
        assert proxy.is_running, proxy.stderr
        yield
