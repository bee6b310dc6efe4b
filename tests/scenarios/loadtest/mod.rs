//! The load tester, against honest and faulty servers.
