"""Run on an old database, as a process of its own: migrates it, and prints what the API says."""

import json
import sys

import django
from django.apps import apps
from django.core.management import call_command
from django.test import Client
from django.utils.module_loading import import_string

token, *routes = sys.argv[1:]
django.setup()
call_command("migrate", verbosity=0, skip_checks=True)
client = Client(HTTP_HOST="localhost", HTTP_AUTHORIZATION=f"Bearer {token}")
unseal = import_string("apps.core.sealing.unseal")
answers = {route: client.get(f"/api/v1/{route}/?page_size=1000").json() for route in routes}
answers["keys"] = client.get("/.well-known/jwks.json").json()
answers["signing_key"] = unseal(
    apps.get_model("attestation.CertificateKey").objects.last().sealed_pem
)
json.dump(answers, sys.stdout)
