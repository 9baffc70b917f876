<account>
    <master_url>https://primes.example/</master_url>
    <authenticator>fake-account-key-0000000000000000</authenticator>
    <project_name>Primes</project_name>
</account>
