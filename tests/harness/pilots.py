"""A real pool and a portal, set up for pilots that wait."""

from tests.harness.condor import AP1, NEVER_MATCHES

ACCEPTS_TOKENS = """
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, FS
SUBMIT_REQUIREMENT_NAMES = Open
SUBMIT_REQUIREMENT_Open = PilotRefused =!= true
"""
WAITS = f"executable = local-pilot.sh\n{NEVER_MATCHES}\n+PilotRefused = {{pilotArgs}} =?= 1"


def set_up_family(portal, condor, family_limit):
    portal.environment["PORTAL_PILOT_DIR"] = str(condor.work)
    portal.run("poll", "--collector", condor.collector)
    portal.python(f"""
Pool.objects.update(token={condor.token()!r})
usual = dict(pool=Pool.objects.get(), mode="active", schedd={AP1!r}, demand="keep-waiting")
usual["pilot_args"] = "0"
usual["template"] = SubmitTemplate.objects.create(name="t", text={WAITS!r})
policy = Policy.objects.create(name="p")
policy.rules.create(counts="both", level="workers", limit={family_limit})
for name in "f/a", "f/b":
    policy.assignments.create(queue=Queue.objects.create(name=name, max_workers=50, **usual))
""")
