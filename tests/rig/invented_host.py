"""Takes the facts of this machine out of a client's files, so that they can be kept."""

import re

# In place of what the client found out about the machine that it ran on.
INVENTED_HOST = {
    "timezone": "0",
    "domain_name": "sample-host",
    "ip_addr": "192.0.2.1",
    "host_cpid": "0" * 32,
    "p_vendor": "Example",
    "p_model": "Example CPU",
    "p_features": "fpu sse sse2",
    "m_nbytes": "8589934592.000000",
    "m_cache": "1048576.000000",
    "m_swap": "0.000000",
    "d_total": "250000000000.000000",
    "d_free": "200000000000.000000",
    "os_name": "Linux",
    "os_version": "Example Linux",
    "product_name": "",
}


def anonymous(document: str) -> str:
    for tag, value in INVENTED_HOST.items():
        document = re.sub(f"<{tag}>.*</{tag}>", f"<{tag}>{value}</{tag}>", document)
    # The warnings are about drivers that this machine lacks.
    return re.sub(r"<warning>.*</warning>\n", "", document)
