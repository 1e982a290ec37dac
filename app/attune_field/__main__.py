from attune_field.cli.main import main

main()
