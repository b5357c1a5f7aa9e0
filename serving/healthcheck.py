"""The container's health check: exits with 0 if the service is ready."""

import http.client
import os
import ssl
import sys

port = int(os.environ["PLYSCOPE_PORT"])
if os.environ.get("PLYSCOPE_TLS_CERT"):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # the certificate is not for 127.0.0.1
    connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=5, context=context)
else:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
connection.request("GET", "/readyz")
sys.exit(connection.getresponse().status != 200)
