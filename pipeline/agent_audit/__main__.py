from agent_audit.cli.main import main

main(prog_name="agent-audit")
