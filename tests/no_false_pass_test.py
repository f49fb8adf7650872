"""Small builds are made from seeded pieces, and one of their products gets a varying byte."""

import random

from project import require

# Each piece makes a product from the text that `{value}` prints. `{n}` keeps pieces apart.
COMPILE = 'echo "char *v = \\"$({value})\\";" | cc -x c -c - -o'
PIECES = {
    "file": "{value} > file{n}",
    "renamed": "{value} > $TMPDIR/draft{n}; mv $TMPDIR/draft{n} renamed{n}",
    "link's target": "ln -sfn $({value}) link{n}",
    "through a link": "{value} > linked/file{n}",
    "through a link into a cache": "{value} > cached/file{n}",
    "beside the tree": "mkdir -p ../build; {value} > ../build/file{n}",
    "in a temporary build folder": "mkdir -p $TMPDIR/build; {value} > $TMPDIR/build/file{n}",
    "deleted object": f"{COMPILE} gone{{n}}.o; rm gone{{n}}.o",
    "object with a varying name": f"o=$(mktemp -p . --suffix .o); {COMPILE} $o; rm $o",
    "object in a deleted folder": f"d=$(mktemp -d); {COMPILE} $d/a{{n}}.o; rm -r $d",
    "object in a hidden folder": f"mkdir -p .cache; {COMPILE} .cache/a{{n}}.o",
    "printed": 'echo "char *v = \\"$({value})\\";" | cc -x c -S - -o -',
    "cache": "c=$HOME/.cache/t{n}; mkdir -p $c; [ -f $c/1f ] || {value} > $c/1f; cp $c/1f hit{n}",
    "temporary cache": "c=$TMPDIR/tmp.1f2e3d{n}; cat $c > hit{n} || {value} | tee $c > hit{n}",
    "guarded": "[ -f guarded{n} ] || {value} > guarded{n}",
    "make": "echo 'made{n}: ; {value} > $@' | make -s -f -",
    "make's stamp": "echo 'stamp{n}: ; {value} > side{n}; touch $@' | make -s -f -",
    "ninja": "mkdir -p n{n}; printf 'rule r\\n command = %s > $out\\nbuild o: r\\n' '{value}'"
    " > n{n}/build.ninja; ninja -C n{n} > /dev/null",
}
FILLERS = ["touch stamp", "echo done > status", "date > build.log", "true"]
VARYING = ["date +%Y", "od -An -N4 -tx4 /dev/urandom | tr -cd 0-9a-f"]


def pytest_generate_tests(metafunc):
    count = len(PIECES) * (10 if metafunc.config.getoption("soak") else 1)
    metafunc.parametrize("number", range(count))


def test_a_varying_byte_in_any_product_is_found(project, number):
    require("cc", "make", "ninja")
    chance = random.Random(number)
    names = list(PIECES)
    chosen = [names[number % len(names)], *chance.choices(names, k=chance.randint(0, 3))]
    for name, target in (
        ("linked", project.top / "elsewhere"),
        ("cached", project.home / ".cache/b"),
    ):
        target.mkdir(parents=True)
        (project.tree / name).symlink_to(target)
    order = chance.sample(range(len(chosen)), len(chosen))
    filler = chance.choice(FILLERS)

    def script(planted):
        steps = [
            PIECES[chosen[n]].format(n=n, value=planted if n == 0 else "echo 1") for n in order
        ]
        return "\n".join([*steps, filler, "echo built > result"])

    project.check("DETERMINISTIC", script("echo 1"), "--runs 2", seed=number)
    varying = script(chance.choice(VARYING))
    # An earlier build by hand leaves caches warm and targets up to date.
    if number < len(names) or chance.random() < 0.7:
        project.shell(varying)
    project.check("NONDETERMINISTIC", varying, "--runs 2 --no-explain", seed=number)
