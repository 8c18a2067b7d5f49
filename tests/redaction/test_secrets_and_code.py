"""Which texts hold a secret, and which only speak of one."""

import pytest

from backtrail_service.redaction.masking import masker
from tests.support.logs import plain

SECRET = "Vi0lin4455"
GITHUB_TOKEN = "ghp_" + "q7Zr2Kx9" * 4

# In these, § stands for a secret. Masking puts *** there and changes nothing else.
IN_PLACE = r"""
sshpass -p '§' ssh -p 2222 ops@host.test
sshpass -p§ scp a b
curl -sS -u ops:§ https://api.test
curl https://api.test --user "ops:§" -o out
curl -su ops:§ https://api.test
mysql -h db -P 3306 -u root -p§ shop
cd /srv && mysqldump -uroot -p'§' shop | gzip
docker login -u ops -p § registry.test
az login --service-principal -u app -p § --tenant t
redis-cli -h cache -a § ping
mongosh -u ops -p § shop
sqlcmd -S db -U sa -P "§"
ldapsearch -D cn=admin -w § -b dc=test
unzip -P § a.zip
7z x -p§ a.7z
smbclient //host/share -U ops%§
htpasswd -bc users ops §
openssl rsa -in a.pem -passin pass:§
keytool -list -storepass §
deploy --db-password § --verbose
deploy --api-key "§"
gpg --batch --passphrase § notes.gpg
echo § | sudo -S ls
echo '§' | docker login -u ops --password-stdin
machine host.test login ops password §
Cookie: theme=dark; sid=§; lang=en
Set-Cookie: sid=§; Path=/account/settings; Domain=shop.test; HttpOnly
curl -H 'cookie: sid=§' https://api.test
curl -b "sid=§" https://api.test
login failed with password "§"
{"error": "wrong password \"§\" for ops"}
CREATE USER ops IDENTIFIED BY '§';
ALTER ROLE ops WITH PASSWORD '§';
密码：§，请登录
数据库密码是§
<password>§</password>
password: str = "§"
const apiKey: string = '§';
os.environ["API_KEY"] = "§"
{"pass": "§", "user": "ops"}
""".strip().splitlines()

# Here the secret must look like one, since the surroundings could also hold an ordinary word.
IN_PLACE_IF_MADE_UP = """
the password is §.
Invalid API key '§'
Incorrect API key provided: §
ENV DB_PASSWORD §
aws configure set aws_secret_access_key §
password = SecretStr("§")
secret = process.env.SECRET || "§";
password = os.getenv("DB2_PASSWORD", "§")
{"auth": "§"}
["deploy", "--password", "§"]
define('DB_PASSWORD', '§');
Password for user ops: §
""".strip().splitlines()

NAMES = """
DB_PASS MYSQL_PWD PGPASSWORD SSHPASS PASS smtp_pass ADMIN_PW SECRET_KEY_BASE ENCRYPTION_KEY STRIPE_KEY GITHUB_PAT
REDISCLI_AUTH API_KEY_2 PASSWORD_PROD AccountKey Pwd _authToken client_secret credentials
""".split()  # noqa: SIM905

ODD_PASSWORDS = """
swordfish CorrectHorseBattery my-secret-pw p@ssw0rd! Xk9(mQ2]zP $2b$12$abcdefgh !Winter2026 12345678 john.doe1985
qZrKxLmVbNcT {8fj2}kd93 %41bc%9Z <k2j4>zz pässwörd xK(q)Tb$w7 $Kw#ltjB6An )nnM5VR97#
""".split()  # noqa: SIM905

CODE = r"""
api_key = os.environ["SHOP_KEY"]
token = lexer.next_token()
password = getpass.getpass("Password: ")
self.token = token
connect(user=user, password=password, token=args.token)
def login(password: Optional[str] = None, token: Token | None = None):
secret = base64.b64decode(raw)
token = tokens[index + 1]
print("token: " + token + " is in use")
log.info(f"token={token} password={settings.password!r}")
:param password: Password of the proxy's user
const token = await getToken();
interface Login { password: string; apiKey?: string; token: AccessToken }
const secret = process.env.JWT_SECRET;
headers = { Authorization: `Bearer ${token}`, Cookie: `sid=${sessionId}` }
tokens.map(token => token.value)
token, err := oauth2.NewToken(ctx)
Password: cfg.Password,
fmt.Errorf("invalid token: %v", err)
pub token: Option<String>,
let secret = &self.secret;
use syn::token::Comma;
ACCESS_TOKEN = "accessToken"
export API_KEY=$SHOP_API_KEY
DB_PASSWORD="${DB_PASSWORD:?is not set}"
TOKEN=$(cat /run/secrets/token)
token: ${{ secrets.GITHUB_TOKEN }}
password: "{{ vault_password }}"
API_KEY=<your-api-key>
postgres://app:${DB_PASSWORD}@db/main
curl -u "$USER:$PASSWORD" https://api.test
mysql -u root -p shop
mysql -u root -p"$MYSQL_PWD" shop
docker run -u 1000:1000 --name mysql -p3306:3306 -p 8080:80 mysql
docker login --password-stdin -u ops && ssh -p 2222 host
mkdir -p build/output
  --password PASSWORD   what to log in with
use the --token option, or pg_dump --no-password shopdb
PWD=/home/dev/shop2026
--- PASS: TestLogin2Factor (0.01s)
SyntaxError: Unexpected token 'export'
the password policy is strict, and the login and password fields are required
密码：请输入八位以上的密码
git branch -m token fix/issue42-retry
git checkout -b sk-142-fix-login
feature/pk-rotate-signing-keys
git push origin fix/refresh-token:fix/refresh-token
""".strip().splitlines()


@pytest.mark.parametrize("template", [*IN_PLACE, *IN_PLACE_IF_MADE_UP])
def test_only_the_secret_is_masked(template):
    assert masker().mask(template.replace("§", SECRET)) == template.replace("§", "***")


@pytest.mark.parametrize("template", [each for each in IN_PLACE if '"pass"' not in each])
def test_a_plain_word_is_masked_where_only_a_secret_can_stand(template):
    assert masker().mask(template.replace("§", "swordfish")) == template.replace("§", "***")


@pytest.mark.parametrize("name", NAMES)
def test_the_usual_names_are_known(name):
    assert masker().mask(f"{name}={SECRET} next") == f"{name}=*** next"


@pytest.mark.parametrize("password", ODD_PASSWORDS)
def test_a_password_is_not_taken_for_code(password):
    assert masker().mask(f"DB_PASSWORD={password}") == "DB_PASSWORD=***"
    assert masker().mask(f"password: {password}\nuser: ops") == "password=***\nuser: ops"
    assert masker().mask(f"**Password:** {password}") == "**Password=***"
    assert masker().mask(f"password = {password}") == "password=***"
    assert masker().mask(f'"password": "{password}"') == '"password": "***"'
    assert masker().mask(f"deploy --password '{password}'") == "deploy --password '***'"


@pytest.mark.parametrize(
    "template",
    [
        "machine host.test\n  login ops\n  password §\n",
        "curl https://api.test \\\n  -u ops:§ \\\n  -o out",
        "- name: DB_PASSWORD\n  value: §\n",
    ],
)
def test_a_secret_is_masked_on_a_later_line(template):
    assert masker().mask(template.replace("§", "swordfish")) == template.replace("§", "***")


@pytest.mark.parametrize("text", ["db_password=my_secret_pw", "password: MySecretPassword", "(password: swordfish)"])
def test_a_password_made_of_words_is_masked(text):
    assert masker().mask(text).endswith("password=***")


@pytest.mark.parametrize("line", CODE)
def test_code_stays_as_written(line):
    assert masker().mask(line) == line


def test_colour_codes_hide_no_secret(home):
    red = "\x1b[01;31m\x1b[K"
    off = "\x1b[m\x1b[K"
    shown = {
        f"DB_{red}PASSWORD{off}={SECRET} é": f"DB_{red}PASSWORD{off}=*** é",
        f"{red}ghp_{off}{GITHUB_TOKEN[4:]} next": f"{red}*** next",
        f"{red}sk-{SECRET}{off}": f"{red}***{off}",
        f'{red}"token"{off}: {red}"{SECRET}"{off}': f'{red}"token"{off}: {red}"***"{off}',
        f"\\u001b[1mpassword\\u001b[0m={SECRET}": "\\u001b[1mpassword\\u001b[0m=***",
        f"token = {red}lexer{off}.next()": f"token = {red}lexer{off}.next()",
    }
    home.jsonl("logs/a.jsonl", [plain(text) for text in shown])
    assert [record.text for record in home.records(paths="logs")] == list(shown.values())


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f"GITHUB_TOKEN={GITHUB_TOKEN}", "github-token"),
        (f"Authorization: Bearer sk-ant-api03-{SECRET}", "anthropic-key"),
        (f"DB_PASSWORD={SECRET}", "password"),
        (f"redis://:{SECRET}@cache", "url-password"),
        (f"mysql -p{SECRET}", "command-password"),
        (f"Cookie: sid={SECRET}", "cookie"),
        ("ACME-\x1b[1m123456", "own-pattern"),
    ],
)
def test_a_span_has_the_kind_of_the_most_telling_rule(text, kind):
    spans = masker(patterns=("ACME-[0-9]{6}",)).spans(text.encode())
    assert [span.kind for span in spans] == [kind]
