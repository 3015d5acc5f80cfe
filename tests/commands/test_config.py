SITE = """\
apiVersion: clusterctl/v1alpha1
kind: Site
metadata: {name: test}
spec:
  safety:
    protectedhosts: [a]
  fanout: {max: 0}
  ssh: {connectTimeout: 10}
"""


def test_all_mistakes_are_reported_with_their_place(clusterctl):
    path = clusterctl.write("site.yaml", SITE)
    result = clusterctl("config", "validate")
    assert result.code == 2
    assert sorted(result.err.splitlines()) == [
        f'{path}:6:5: spec.safety.protectedhosts: unknown field; did you mean "protectedHosts"?',
        f"{path}:7:17: spec.fanout.max: must be at least 1",
        f"{path}:8:25: spec.ssh.connectTimeout: must be a duration with a unit,"
        " such as 30s, 5m or 1h30m",
    ]


def test_a_mistyped_override_is_refused(clusterctl):
    clusterctl.site()
    result = clusterctl("config", "validate", "--set", "fanout.maxx=3")
    assert (result.code, result.err) == (
        2,
        '--set: fanout.maxx: unknown field; did you mean "max"?\n',
    )
