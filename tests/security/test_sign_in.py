from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.core.management import call_command
from django.db.models import F
from django.test import Client

from apps.core.models import AuditEntry, User

PASSWORD = "correct horse battery"
LET_IN, WRONG, LOCKED = 302, 200, 429


@pytest.fixture
def user(db, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return User.objects.create_superuser("operator", password=PASSWORD)


@pytest.fixture
def sign_in(client):
    def sign_in(password, page="/sign-in/", username="operator", **headers):
        client.cookies.clear()
        return client.post(
            page, {"username": username, "password": password}, **headers
        ).status_code

    return sign_in


@pytest.fixture
def locked(user, sign_in):
    assert [sign_in("wrong") for _ in range(5)] == [WRONG] * 4 + [LOCKED]


@pytest.mark.parametrize("page", ["/sign-in/", "/admin/login/"])
def test_five_wrong_passwords_lock_the_name_at_that_address_alone(locked, sign_in, page):
    User.objects.create_superuser("colleague", password=PASSWORD)
    assert (
        sign_in(PASSWORD, page, HTTP_USER_AGENT="new", HTTP_X_FORWARDED_FOR="127.0.0.9") == LOCKED
    )
    assert sign_in(PASSWORD, page, username="colleague") == LET_IN
    assert sign_in(PASSWORD, page, REMOTE_ADDR="127.0.0.2") == LET_IN
    assert sign_in(PASSWORD, page) == LOCKED


def test_the_admins_page_counts_too_and_a_good_password_clears_the_count(user, sign_in):
    tries = ["wrong"] * 4 + [PASSWORD] + ["wrong"] * 5
    expected = [WRONG] * 4 + [LET_IN] + [WRONG] * 4 + [LOCKED]
    assert [sign_in(each, "/admin/login/") for each in tries] == expected


def test_a_lock_ends_after_15_minutes_however_often_it_is_tried(locked, sign_in):
    for minutes, password, status in ((14, "wrong", LOCKED), (1, PASSWORD, LET_IN)):
        AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))
        assert sign_in(password) == status


def test_an_administrator_unlocks_in_the_admin(locked, user, sign_in):
    browser = Client()
    browser.force_login(user)
    browser.post("/admin/core/user/", {"action": "unlock", "_selected_action": user.pk})
    assert sign_in(PASSWORD) == LET_IN
    assert AuditEntry.objects.filter(action="user.unlocked").exists()


def test_the_command_line_unlocks(locked, sign_in):
    call_command("axes_reset_username", "operator")
    assert sign_in(PASSWORD) == LET_IN


@pytest.mark.parametrize("username", ["x" * 5000, "a\0b", ""], ids=["long", "null", "blank"])
def test_an_odd_name_is_just_wrong(user, sign_in, username):
    assert sign_in("wrong", username=username) == WRONG


def test_no_password_is_kept(user, sign_in):
    sign_in("nearly the password")
    assert "nearly" not in str(AccessAttempt.objects.values().get())
