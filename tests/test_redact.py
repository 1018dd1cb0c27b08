from engine.redact import likely_secrets, without_secrets


def test_the_password_of_a_url_is_hidden_in_an_error_however_short():
    assert without_secrets("no luck with postgresql://app:pw1@db/a") == "no luck with postgresql://app:[secret]@db/a"


def test_the_password_of_a_given_url_is_a_secret_in_either_spelling():
    assert {"made%40up-one", "made@up-one"} <= set(likely_secrets((), ["postgresql://app:made%40up-one@db/a"]))
