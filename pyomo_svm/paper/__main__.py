from pyomo_svm.paper.command import main

if __name__ == "__main__":
    main()
