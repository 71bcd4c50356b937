import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.subnets


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0003_limits"),
    ]

    operations = [
        migrations.AddField(
            model_name="site",
            name="own_networks",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(validators=[apps.core.subnets.check_subnet]),
                blank=True,
                default=list,
                help_text="The site's public subnets, which tenants' webhooks are kept from.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="site",
            name="webhook_networks",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(validators=[apps.core.subnets.check_subnet]),
                blank=True,
                default=list,
                help_text="Subnets that tenants' webhooks may reach though they are private or the site's.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="expires_at",
            field=models.DateTimeField(blank=True, help_text="Wall time. Blank: never.", null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="name",
            field=models.CharField(blank=True, help_text="What it is for.", max_length=100),
        ),
        migrations.AddField(
            model_name="token",
            name="read_only",
            field=models.BooleanField(default=False, help_text="It can change nothing."),
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.CharField(max_length=2000, verbose_name="URL")),
                ("sealed_secret", models.TextField(editable=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("last_turn_at", models.DateTimeField(editable=False, null=True)),
                ("busy_until", models.DateTimeField(editable=False, null=True)),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="webhooks",
                        to="core.tenant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True,
                        default=django.utils.timezone.now,
                        null=True,
                        verbose_name="next try",
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("sent_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                ("message_id", models.UUIDField(default=uuid.uuid4, editable=False)),
                (
                    "notice",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="core.notice",
                    ),
                ),
                (
                    "webhook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="core.webhook",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
    ]
