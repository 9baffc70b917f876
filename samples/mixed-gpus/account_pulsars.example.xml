<account>
    <master_url>https://pulsars.example/</master_url>
    <authenticator>fake-account-key-0000000000000000</authenticator>
    <project_name>Pulsars</project_name>
</account>
