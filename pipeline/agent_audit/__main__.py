from agent_audit.cli.main import start

start()
